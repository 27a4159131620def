/** @type {(n: number | bigint) => string} */
export const count = (n) => n.toLocaleString("en-US");

/** @type {(n: number, noun: string) => string} */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {(n: number) => string} */
const rounded = (n) => n.toLocaleString("en-US", { maximumFractionDigits: n < 1 ? 2 : n < 100 ? 1 : 0 });

/** @type {(n: number) => string} */
export const brief = (n) => n.toLocaleString("en-US", { notation: "compact", maximumFractionDigits: 1 });

/** @type {(ms: number) => string} */
export const millis = (ms) => (ms < 1000 ? `${rounded(ms)} ms` : `${rounded(ms / 1000)} s`);

/** @param {number} n Negative if it is not known. */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return n < 0 ? "–" : `${rounded(n / 1024 ** power)} ${units[power]}`;
}

/** @type {(digits: string) => string} */
export const offset = (digits) => (digits.startsWith("-") ? "–" : digits);

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 10) return millis(seconds * 1000);
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 2 * 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 2 * 86400 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/**
 * The time in the browser's zone, as 2027-01-31 23:59:59.999.
 * @param {number} unixMilli
 */
export function moment(unixMilli) {
  const local = new Date(unixMilli - new Date(unixMilli).getTimezoneOffset() * 60_000);
  if (unixMilli < 0) return "–";
  return Number.isNaN(local.getTime()) ? String(unixMilli) : local.toISOString().replace("T", " ").slice(0, -1);
}
