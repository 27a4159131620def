import { html } from "./dom.js";
import { bytes, count, counted, offset } from "./format.js";
import { badge, badges, button, card, figures, heading, health, name, pager, search, table, toggle, topicLink } from "./parts.js";
import { addressOf, route } from "./route.js";

/**
 * @import { Page, Tally } from "./parts.js"
 * @typedef {Tally & {name: string, replicas: number}} Topic
 * @typedef {{node: number, in_sync: boolean, offline: boolean, behind: number}} Replica
 * @typedef {{partition: number, leader: number, epoch: number, replicas: Replica[], start: string, end: string, bytes: number}} Partition
 */

/** @param {Page<Topic>} list */
export const topics = (list) => [
  heading("Topics", search("Search topics"), toggle("Only troubled", "troubled", "1"), toggle("Largest first", "sort", "size")),
  card("",
    table(list.rows, route().query ? "No topic matches." : "There are no topics to show. Make one with: quorlog topic create NAME", [
      ["Name", (t) => topicLink(t.name)],
      ["Health", health],
      ["Partitions", (t) => count(t.partitions), "number"],
      ["Replicas", (t) => t.replicas, "number"],
      ["Offsets kept", (t) => count(t.offsets), "number"],
      ["Size", (t) => bytes(t.bytes), "number"],
    ]),
    pager(list)),
];

/** @param {Topic & {page: Page<Partition>, readable: boolean, configs: Record<string, string> | null}} view */
export function topic(view) {
  /** @type {(partition: number) => string | false} */
  const records = (partition) => view.readable && addressOf("records", { topic: view.name, partition });
  const configs = Object.entries(view.configs ?? {});
  return [
    heading([html("a", { href: "#/topics" }, "Topics / "), name(view.name)], toggle("Only troubled", "troubled", "1"), button("Browse records", records(0))),
    figures([
      ["Health", health(view)],
      ["Partitions", count(view.partitions)],
      ["Replicas", view.replicas],
      ["Offsets kept", count(view.offsets)],
      ["Size", bytes(view.bytes)],
    ]),
    configs.length > 0 && html("p", "badges mono", configs.map(([key, value]) => badge(`${key}=${value}`))),
    card("",
      table(view.page.rows, "No partition is in trouble.", [
        ["Partition", (p) => html(view.readable ? "a" : "span", { href: records(p.partition) }, p.partition)],
        ["Leader", (p) => (p.leader < 0 ? badge("none", "bad") : `node ${p.leader}`)],
        ["Replicas", (p) => badges(p.replicas.toSorted((a, b) => a.node - b.node).map(replica))],
        ["Epoch", (p) => p.epoch, "number"],
        ["First offset", (p) => offset(p.start), "number"],
        ["Next offset", (p) => offset(p.end), "number"],
        ["Size", (p) => bytes(p.bytes), "number"],
      ]),
      pager(view.page)),
  ];
}

/** One that is in sync is always a little behind under load, which is not worth a word. @param {Replica} replica */
function replica({ node, in_sync, offline, behind }) {
  if (in_sync) return badge(String(node), "good");
  const state = [offline && "down", behind > 0 && `${counted(behind, "write")} behind`].filter(Boolean).join(", ");
  return badge(`${node} · ${state || "not in sync"}`, offline ? "bad" : "warn");
}
