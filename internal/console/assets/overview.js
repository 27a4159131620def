import { chart } from "./chart.js";
import { html } from "./dom.js";
import { brief, bytes, count, counted, duration, millis } from "./format.js";
import { badge, badges, card, figures, gauge, name, notice, soft, table } from "./parts.js";
import { addressOf } from "./route.js";

/**
 * @import { Tally, Tone } from "./parts.js"
 * @typedef {{behind: number, damaged: number, disk_full: boolean, disk_bytes: number, free_bytes: number, uptime_seconds: number, connections: number}} Report
 * @typedef {{id: number, state: string, draining: boolean, voter: boolean, listeners: Record<string, string>, rack: string,
 *   replicas: number, leaders: number, report: Report | null}} Member
 * @typedef {{group: string, adding: number[], removing: number[], bytes: number, percent: number}} Move
 * @typedef {{records: number, bytes_in: number, bytes_out: number, p50: number, p99: number}} Moment
 * @typedef {{controller: number, nodes: Member[], moves: Move[], moving: number, traffic: Moment[]}} Cluster
 * @typedef {Tally & {node: number, user: string, topics: number, cluster: Cluster | null}} Overview
 */

/** @param {Overview} view */
export function overview(view) {
  const { cluster } = view;
  const [tone, headline] = judge(view);
  /** @type {(n: number, tone: Tone) => Element | string} */
  const troubled = (n, tone) => (n ? html("a", { class: `toned ${tone}`, href: addressOf("topics", { troubled: 1 }) }, count(n)) : "0");
  return [
    html("div", "bar", html("h1", `headline ${tone}`, headline), soft(`Seen from node ${view.node}${view.user && ` as ${view.user}`}`)),
    figures([
      ["Nodes up", cluster ? `${cluster.nodes.filter((n) => n.state === "up").length} of ${cluster.nodes.length}` : "–"],
      ["Topics", count(view.topics)],
      ["Partitions", count(view.partitions)],
      ["With no leader", troubled(view.leaderless, "bad")],
      ["Under-replicated", troubled(view.under_replicated, "warn")],
      ["Size of one copy", bytes(view.bytes)],
    ]),
    cluster ? charts(cluster.traffic) : notice("Nodes and traffic need an ACL that allows DESCRIBE on the cluster.", ""),
    cluster && omissions(cluster),
    cluster && nodes(cluster),
    cluster && cluster.moving > 0 && moves(cluster),
  ];
}

/** The worst that is so. @type {(view: Overview) => [Tone, string]} */
function judge({ cluster, leaderless, under_replicated }) {
  const all = cluster?.nodes ?? [];
  const away = all.find((n) => n.state !== "up"), full = all.find((n) => n.report?.disk_full), damaged = all.find((n) => n.report?.damaged);
  if (cluster && all.length === 0) return ["warn", "This node is waiting for its peers"];
  if (leaderless) return ["bad", `No leader for ${counted(leaderless, "partition")}`];
  if (cluster?.controller === 0) return ["bad", "The controller has no leader"];
  if (full) return ["bad", `Node ${full.id}’s disk is full`];
  if (damaged) return ["warn", `Node ${damaged.id} has damaged data`];
  if (away) return ["warn", `Node ${away.id} is ${away.state}, and every partition has a leader`];
  if (under_replicated) return ["warn", `Too few replicas in sync for ${counted(under_replicated, "partition")}`];
  return ["good", cluster ? "Every node is up and in sync" : "Your topics are in sync"];
}

/** @param {Moment[]} traffic */
function charts(traffic) {
  /** @type {(label: string, pick: (m: Moment) => number) => import("./chart.js").Series} */
  const series = (label, pick) => ({ label, values: traffic.map(pick) });
  return html("div", "charts",
    chart("Records a second", [series("acknowledged", (m) => m.records)], brief),
    chart("Bytes a second", [series("in", (m) => m.bytes_in), series("out", (m) => m.bytes_out)], bytes, 1024),
    chart("Produce latency", [series("median", (m) => m.p50 || NaN), series("99th percentile", (m) => m.p99 || NaN)], millis));
}

/** Each node keeps its own traffic, in memory. @param {Cluster} cluster */
function omissions({ nodes, traffic }) {
  const slackSeconds = 5;
  const omitted = nodes.filter(({ report }) => !report || report.uptime_seconds + slackSeconds < traffic.length).map((n) => `node ${n.id}`);
  return omitted.length > 0 && html("p", "soft", `The charts leave out any traffic of ${omitted.join(" and ")} from before a stop.`);
}

/** @param {Cluster} cluster */
const nodes = ({ nodes, controller }) =>
  card("Nodes", table(nodes, "None has joined yet.", [
    ["Node", (n) => html("b", "", n.id)],
    ["State", state],
    ["Controller", (n) => (n.id === controller ? "leader" : soft(n.voter ? "voter" : controller ? "learner" : "–"))],
    ["Address", (n) => html("span", "mono", n.listeners.default)],
    ["Rack", (n) => (n.rack ? name(n.rack) : soft("–"))],
    ["Replicas", (n) => count(n.replicas), "number"],
    ["Leaders", (n) => count(n.leaders), "number"],
    ["Connections", (n) => (n.report ? count(n.report.connections) : soft("–")), "number"],
    ["Disk", (n) => (n.report?.disk_bytes ? disk(n.report) : soft("–")), "number"],
    ["Up for", (n) => (n.report ? duration(n.report.uptime_seconds) : soft("–")), "number"],
  ]));

/** @param {Member} node */
const state = ({ state, draining, report }) =>
  badges(
    badge(state, state === "up" ? "good" : "bad"),
    draining && badge("draining", "warn"),
    report?.disk_full && badge("disk full", "bad"),
    !!report?.damaged && badge(`${count(report.damaged)} damaged`, "bad"),
    !!report?.behind && badge(`${count(report.behind)} behind`, "warn"),
  );

/** @param {Report} report */
const disk = ({ disk_bytes, free_bytes, disk_full }) => [gauge(1 - free_bytes / disk_bytes, disk_full ? "bad" : "first"), `${bytes(free_bytes)} free`];

/** @param {Cluster} cluster */
const moves = ({ moves, moving }) =>
  card(`${counted(moving, "move")} under way`, table(moves, "None is of your topics.", [
    ["Partition", (m) => name(m.group)],
    ["From", (m) => m.removing.join(", ") || "–"],
    ["To", (m) => m.adding.join(", ") || "–"],
    ["Size", (m) => bytes(m.bytes), "number"],
    ["Copied", (m) => [gauge(m.percent / 100), `${m.percent}%`], "number"],
  ]));
