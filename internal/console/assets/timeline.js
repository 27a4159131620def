import { html, svg } from "./dom.js";
import { count, counted, duration, moment } from "./format.js";
import { badge, button, card, heading, notice, pager, soft, table } from "./parts.js";
import { addressOf } from "./route.js";

/**
 * Times are in Unix milliseconds, by the node's clock.
 * @import { Page, Tone } from "./parts.js"
 * @typedef {{cause: string, nodes: number[], began: number, ended: number, ongoing: boolean, what: string, discarded: string, prevention: string}} Incident
 * @typedef {{at: number, text: string}} Happening
 * @typedef {{node: number, at: number, count: number}} Mark
 * @typedef {{hours: number, now: number, verdict: string, summary: string, nodes: number[], silent: number[],
 *   incidents: Incident[], earlier: number, marks: Mark[], events: Page<Happening>}} Timeline
 */

/** @type {Record<string, Tone>} */
const verdictTones = { intact: "good", degraded: "warn", unknown: "warn", lost: "bad" };

/** @type {(incident: Incident) => Tone} */
const toneOf = ({ cause }) => (cause === "shutdown" || cause === "rebalance" ? "second" : cause.startsWith("disk") ? "bad" : "warn");

/** @type {(unixMilli: number) => string} */
const second = (unixMilli) => moment(unixMilli).slice(0, -4);

/** @param {Timeline} view */
export function timeline(view) {
  /** @type {(text: string, hours: number) => Element} */
  const range = (text, hours) => button(text, addressOf("timeline", { hours }), hours === view.hours);
  return [
    heading("Timeline", range("Hour", 1), range("Day", 24), range("Week", 168)),
    html("p", `notice ${verdictTones[view.verdict]}`, html("b", "", `Data: ${view.verdict}. `), view.summary, view.verdict !== "intact" && " ‘quorlog check’ says more."),
    view.silent.length > 0 && notice(`No answer from node ${view.silent.join(" or ")}, whose own record is missing here.`),
    card("By node: a bar for an incident, a dot for elections won", lanes(view)),
    card(view.earlier ? `The latest incidents, of ${count(view.earlier + view.incidents.length)}` : "Incidents",
      view.incidents.length ? view.incidents.map(incident) : html("p", "empty", "There were none in this time.")),
    card("Events",
      table(view.events.rows, "There were none in this time.", [
        ["Time", (e) => soft(moment(e.at)), "narrow"],
        ["What", (e) => e.text],
      ]),
      pager(view.events)),
  ];
}

/** @param {Timeline} view */
function lanes({ nodes, incidents, marks, now, hours }) {
  const width = 1160, left = 64, right = width - 10, pitch = 28, height = nodes.length * pitch + 22;
  // It begins with what there is to show, so that a young cluster's few minutes are not a sliver.
  const first = Math.min(now - 60_000, ...incidents.map((i) => i.began), ...marks.map((m) => m.at));
  const span = Math.min((now - first) * 1.03, hours * 3_600_000);
  /** @type {(at: number) => number} */
  const x = (at) => Math.max(left, right - ((now - at) / span) * (right - left));
  /** @type {(node: number) => number} */
  const y = (node) => (nodes.indexOf(node) + 0.5) * pitch;
  return svg("svg", { class: "lanes", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Incidents and elections by node" },
    nodes.flatMap((node) => [
      svg("text", { x: 0, y: y(node) + 4 }, `node ${node}`),
      svg("line", { class: "rule", x1: left, x2: right, y1: y(node), y2: y(node) }),
    ]),
    incidents.flatMap((i) => i.nodes.filter((node) => nodes.includes(node)).map((node) =>
      svg("rect", { class: `span ${toneOf(i)}`, x: x(i.began), y: y(node) - 7, width: Math.max(4, x(i.ended) - x(i.began)), height: 14, rx: 3 },
        svg("title", "", `${i.cause}: ${i.what}`)))),
    marks.map((m) =>
      svg("circle", { class: "mark", cx: x(m.at), cy: y(m.node), r: 4 + Math.log10(m.count) },
        svg("title", "", `${second(m.at)}: took ${counted(m.count, "leadership")}`))),
    svg("text", { x: left, y: height - 4 }, `${duration(span / 1000)} ago`),
    svg("text", { x: right, y: height - 4, "text-anchor": "end" }, "now"));
}

/** @param {Incident} i */
const incident = (i) =>
  html("article", "incident",
    html("div", "bar",
      html("h3", "", badge(i.cause, toneOf(i)), i.nodes.length > 0 && ` on node${i.nodes.length > 1 ? "s" : ""} ${i.nodes.map(count).join(", ")}`),
      soft(`${second(i.began)} · ${i.ongoing ? "still going on" : duration((i.ended - i.began) / 1000)}`)),
    html("p", "", `${i.what} ${i.discarded}`),
    html("p", "soft", `To prevent it: ${i.prevention}`));
