// What the pages have in common.

import { html, svg } from "./dom.js";
import { count } from "./format.js";
import { addressOf, changed, route } from "./route.js";

/** @import { Child } from "./dom.js" */
/** @typedef {"" | "good" | "warn" | "bad" | "first" | "second"} Tone */
/** @typedef {{partitions: number, leaderless: number, under_replicated: number, offsets: number, bytes: number}} Tally */

/**
 * @template Row
 * @typedef {{rows: Row[], total: number, page: number, pages: number}} Page
 */

/**
 * A heading, what draws a cell, and perhaps a class.
 * @template Row
 * @typedef {[Child, (row: Row) => Child | Child[], string?]} Column
 */

/** Keeps a name that is written from right to left from reordering its neighbours. @type {(text: string) => Element} */
export const name = (text) => (text ? html("bdi", "", text) : soft("(no name)"));

/** @type {(text: Child) => Element} */
export const soft = (text) => html("span", "soft", text);

/** @type {(text: string, tone?: Tone) => Element} */
export const badge = (text, tone = "") => html("span", `badge ${tone}`, text);

/** @type {(...children: (Child | Child[])[]) => Element} */
export const badges = (...children) => html("span", "badges", ...children);

/** @type {(text: string, tone?: Tone) => Element} */
export const notice = (text, tone = "warn") => html("p", `notice ${tone}`, text);

/** @type {(title: string, ...children: (Child | Child[])[]) => Element} */
export const card = (title, ...children) => html("section", "card", title && html("h2", "", title), ...children);

/** @type {(title: Child | Child[], ...tools: Child[]) => Element} */
export const heading = (title, ...tools) => html("div", "bar", html("h1", "", title), tools);

/** @type {(topic: string) => Element} */
export const topicLink = (topic) => html("a", { href: addressOf("topic", { topic }) }, name(topic));

/** A button with no address is disabled. @type {(text: string, href: string | false, chosen?: boolean) => Element} */
export const button = (text, href, chosen = false) => html(href ? "a" : "span", { class: "button", href, "aria-current": chosen && "true" }, text);

/** @type {(text: string, parameter: string, value: string) => Element} */
export function toggle(text, parameter, value) {
  const on = route().parameters.get(parameter) === value;
  return button(text, changed({ [parameter]: on ? undefined : value, page: undefined }), on);
}

/** @type {(label: string) => Element} */
export const search = (label) =>
  html("input", { type: "search", placeholder: label, "aria-label": label, value: route().parameters.get("search") ?? "" });

/** @type {(pairs: [string, Child][]) => Element} */
export const figures = (pairs) =>
  html("dl", "card figures", pairs.map(([label, value]) => html("div", "", html("dt", "", label), html("dd", "", value))));

/** @type {(share: number, tone?: Tone) => Element} */
export const gauge = (share, tone = "first") =>
  svg("svg", { class: `gauge ${tone}`, "aria-hidden": "true" }, svg("rect", { width: `${(100 * share).toFixed(1)}%`, height: "100%" }));

/** @param {Tally} tally */
export const health = ({ leaderless, under_replicated }) =>
  badges(
    leaderless > 0 && badge(`${count(leaderless)} with no leader`, "bad"),
    under_replicated > 0 && badge(`${count(under_replicated)} under-replicated`, "warn"),
    leaderless + under_replicated === 0 && badge("in sync", "good"),
  );

/**
 * @template Row
 * @param {Row[]} rows
 * @param {string} none What to say if there are no rows.
 * @param {Column<Row>[]} columns
 */
export function table(rows, none, columns) {
  if (rows.length === 0) return html("p", "empty", none);
  const head = html("tr", "", columns.map(([title, , kind]) => html("th", kind, title)));
  const body = rows.map((row) => html("tr", "", columns.map(([, cell, kind]) => html("td", kind, cell(row)))));
  return html("div", "scroll", html("table", "", html("thead", "", head), html("tbody", "", body)));
}

/** @param {Page<unknown>} list */
export function pager({ total, page, pages }) {
  /** @type {(text: string, to: number) => Element} */
  const step = (text, to) => button(text, to !== page && to >= 1 && to <= pages && changed({ page: to }));
  const place = html("span", "", `Page ${count(page)} of ${count(pages)} · ${count(total)} in all`);
  return pages > 1 && html("div", "pager", place, step("First", 1), step("Previous", page - 1), step("Next", page + 1), step("Last", pages));
}
