// All of a page's state is in the address, as #/PAGE?QUERY. The node answers the same query at api/PAGE.

/** @typedef {Record<string, string | number | undefined>} Parameters */

export function route() {
  const [page, query = ""] = location.hash.replace(/^#\/?/, "").split("?", 2);
  return { page: page || "overview", query, parameters: new URLSearchParams(query) };
}

/** @param {Parameters} parameters Those that are undefined or empty are left out. */
const pairs = (parameters) =>
  Object.entries(parameters).flatMap(([name, value]) => (value === undefined || value === "" ? [] : [`${name}=${encodeURIComponent(value)}`]));

/** @type {(page: string, parameters?: Parameters) => string} */
export const addressOf = (page, parameters = {}) => [`#/${page}`, pairs(parameters).join("&")].filter(Boolean).join("?");

/**
 * The present address with some changes. The rest is not decoded, since a group's id may not be UTF-8.
 * @param {Parameters} changes
 */
export function changed(changes) {
  const { page, query } = route();
  const kept = query.split("&").filter((pair) => pair && !Object.hasOwn(changes, pair.split("=")[0]));
  return `#/${page}?${[...kept, ...pairs(changes)].join("&")}`;
}
