import { html } from "./dom.js";
import { count, offset } from "./format.js";
import { badge, badges, card, figures, gauge, heading, name, notice, pager, search, soft, table, toggle, topicLink } from "./parts.js";
import { route } from "./route.js";

/**
 * @import { Page } from "./parts.js"
 * @typedef {{id: string, escaped: string, state: string, kind: string, coordinator: number, members: number,
 *   topic_count: number, topics: string[], lag: number, partial: boolean}} Group
 * @typedef {{id: string, client_id: string, host: string, partitions: number}} Member
 * @typedef {{topic: string, partition: number, committed: string, end: string, lag: number, member: string}} Position
 */

/** @param {Group} group */
const state = ({ state }) => badge(state, state === "Stable" ? "good" : state === "Empty" ? "" : "warn");

/** @param {Group} group */
const lag = ({ lag, partial }) => `${partial ? "at least " : ""}${count(lag)}`;

/** @param {Page<Group> & {whole: boolean}} list */
export const groups = (list) => [
  heading("Consumer groups", search("Search groups"), toggle("Most lag first", "sort", "lag")),
  !list.whole && notice("A coordinator did not answer, so some groups may be missing."),
  card("",
    table(list.rows, route().query ? "No group matches." : "There are no groups to show.", [
      ["Group", (g) => html("a", { href: `#/group?group=${g.escaped}` }, name(g.id))],
      ["State", state],
      ["Topics", (g) => badges(g.topics.map(topicLink), g.topic_count > g.topics.length && soft(`and ${count(g.topic_count - g.topics.length)} more`))],
      ["Members", (g) => count(g.members), "number"],
      ["Lag", lag, "number"],
    ]),
    pager(list)),
];

/** @param {Group & {roster: Member[], page: Page<Position>}} view */
export function group(view) {
  const most = Math.max(1, ...view.page.rows.map((p) => p.lag));
  return [
    heading([html("a", { href: "#/groups" }, "Groups / "), name(view.id)], toggle("Most lag first", "sort", "lag")),
    figures([
      ["State", state(view)],
      ["Lag", lag(view)],
      ["Members", count(view.members)],
      ["Protocol", view.kind],
      ["Coordinator", `node ${view.coordinator}`],
    ]),
    card("Offsets",
      table(view.page.rows, "There are no offsets to show.", [
        ["Topic", (p) => topicLink(p.topic)],
        ["Partition", (p) => p.partition],
        ["Read by", (p) => (p.member ? name(p.member) : soft("–"))],
        ["Committed", (p) => offset(p.committed), "number"],
        ["Next offset", (p) => offset(p.end), "number"],
        ["Lag", (p) => (p.lag < 0 ? "–" : count(p.lag)), "number"],
        ["", (p) => gauge(Math.max(p.lag, 0) / most), "narrow"],
      ]),
      pager(view.page)),
    view.members > 0 &&
      card(view.roster.length < view.members ? `The first ${view.roster.length} members` : "Members",
        table(view.roster, "", [
          ["Member", (m) => html("span", "mono", name(m.id))],
          ["Client", (m) => name(m.client_id)],
          ["Host", (m) => html("span", "mono", m.host)],
          ["Partitions", (m) => count(m.partitions), "number"],
        ])),
  ];
}
