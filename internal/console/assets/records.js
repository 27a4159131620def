import { html } from "./dom.js";
import { bytes, moment } from "./format.js";
import { badge, button, card, heading, name, soft, table } from "./parts.js";
import { addressOf, changed, route } from "./route.js";

/**
 * @typedef {{text: string, bytes: number, binary: boolean, clipped: boolean} | null} Field
 * @typedef {{offset: string, unix_milli: number, key: Field, value: Field, headers: [Field, Field][], more_headers: boolean, fate: string}} Row
 */

/** @param {{partitions: number, start: string, end: string, previous: string, from: string, next: string, records: Row[]}} view */
export function records(view) {
  const { parameters } = route(), topic = parameters.get("topic") ?? "";
  const following = !parameters.has("offset") && !parameters.has("time");
  /** @type {(offset?: string) => string} */
  const from = (offset) => changed({ offset, time: undefined });
  const older = view.from !== view.start, newer = view.next !== view.end;
  return [
    heading([html("a", { href: "#/topics" }, "Topics / "), html("a", { href: addressOf("topic", { topic }) }, name(topic), " / "), "Records"]),
    html("div", "bar",
      html("form", "",
        html("label", "", "Partition", html("input", { name: "partition", type: "number", min: 0, max: view.partitions - 1, value: parameters.get("partition") ?? 0 })),
        html("label", "", "From offset", html("input", { name: "offset", inputmode: "numeric", pattern: " *[0-9]* *" })),
        html("label", "", "or time", html("input", { name: "time", type: "datetime-local", step: 1 })),
        html("button", "", "Show")),
      button("Oldest", older && from(view.start)),
      button("Older", older && from(view.previous)),
      button("Newer", newer && from(view.next)),
      button("Follow", from(), following)),
    card("",
      table(view.records.toReversed(), view.start === view.end ? "This partition is empty." : "There are no records from there on.", [
        ["Offset", (r) => r.offset, "number narrow"],
        ["Time", (r) => soft(moment(r.unix_milli)), "narrow"],
        ["Key", (r) => !r.fate.endsWith("marker") && html("div", "content mono", field(r.key), clipping(r.key)), "key"],
        ["Value", value],
      ]),
      html("div", "pager", html("span", "", `The partition’s first offset is ${view.start}, and its next is ${view.end}.`))),
  ];
}

/** @param {Field} f */
function field(f) {
  if (!f?.bytes) return [html("i", "soft", f ? "empty" : "null")];
  const text = f.binary ? f.text.replace(/..(?=.)/g, "$& ") : f.text;
  return [f.binary && html("i", "soft", "hex "), html("bdi", "", text), f.clipped && "…"];
}

/** @param {Field} f */
const clipping = (f) => f?.clipped && html("div", "soft", `${bytes(f.bytes)} in all`);

/** @param {Row} record */
function value({ value, headers, more_headers, fate }) {
  if (fate.endsWith("marker")) return badge(fate);
  return [
    fate && badge(fate, "warn"),
    html("div", "content mono", field(value)),
    clipping(value),
    headers.length > 0 &&
      html("div", "content mono headers", headers.map(([key, text]) => html("span", "", field(key), ": ", field(text))), more_headers && html("i", "", "and more")),
  ];
}
