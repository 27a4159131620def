// Asks the node for the page that the address names, draws it, and does so again every two seconds.

import { html, patch } from "./dom.js";
import { group, groups } from "./groups.js";
import { overview } from "./overview.js";
import { records } from "./records.js";
import { changed, route } from "./route.js";
import { timeline } from "./timeline.js";
import { topic, topics } from "./topics.js";

const refreshMillis = 2000, patienceMillis = 15_000;

/** What draws each page, and the tab that it is under. @type {Map<string, {draw: (view: any) => import("./dom.js").Child[], tab: string}>} */
const pages = new Map(Object.entries({
  overview: { draw: overview, tab: "#/" },
  topics: { draw: topics, tab: "#/topics" },
  topic: { draw: topic, tab: "#/topics" },
  records: { draw: records, tab: "#/topics" },
  groups: { draw: groups, tab: "#/groups" },
  group: { draw: group, tab: "#/groups" },
  timeline: { draw: timeline, tab: "#/timeline" },
}));

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const pulse = /** @type {HTMLElement} */ (document.getElementById("pulse"));
let asking = new AbortController(), timer = 0;
/** Set until the present address has been drawn. */
let arriving = true;

/** @type {(page: string, query: string, signal: AbortSignal) => Promise<{status: number, body: string}>} */
async function ask(page, query, signal) {
  if (!pages.has(page)) return { status: 404, body: "there is no such page" };
  try {
    // A relative address would inherit any password in the page's own, and be refused.
    const address = new URL(`api/${page}?${query}`, location.origin + location.pathname);
    const response = await fetch(address, { signal: AbortSignal.any([signal, AbortSignal.timeout(patienceMillis)]) });
    return { status: response.status, body: await response.text() };
  } catch {
    return { status: 503, body: "this node does not answer" };
  }
}

async function refresh() {
  clearTimeout(timer);
  asking.abort();
  const { signal } = (asking = new AbortController()), { page, query } = route();
  const { status, body } = await ask(page, query, signal);
  if (signal.aborted) return;
  timer = setTimeout(() => document.hidden || refresh(), refreshMillis);

  // While the node cannot answer, what it said last stays, and is dimmed.
  const failing = status >= 500, problem = body.charAt(0).toUpperCase() + body.slice(1).trim();
  pulse.className = failing ? "bad" : "good";
  pulse.textContent = failing ? problem : "Live";
  main.classList.toggle("stale", failing && !arriving);
  if (failing && !arriving) return;
  const drawn = html("div", "", status === 200 ? pages.get(page)?.draw(JSON.parse(body)) : html("p", "card empty", `${problem}.`));
  if (arriving) {
    main.replaceChildren();
    scrollTo(0, 0);
  }
  patch(main, drawn);
  arriving = failing;
  document.title = `${main.querySelector("h1")?.textContent ?? "Console"} · Quorlog`;
}

function arrive() {
  const tab = pages.get(route().page)?.tab;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === tab ? "page" : null;
  arriving = true;
  refresh();
}

addEventListener("hashchange", arrive);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
main.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && target.type === "search") {
    history.replaceState(null, "", changed({ search: target.value, page: undefined }));
    refresh();
  }
});
main.addEventListener("submit", (event) => {
  event.preventDefault();
  const inputs = [...main.querySelectorAll("input")];
  location.hash = changed(Object.fromEntries(inputs.map(({ name, type, value }) =>
    [name, type === "datetime-local" && value ? Math.max(0, new Date(value).getTime()) : value.trim()])));
});
arrive();
