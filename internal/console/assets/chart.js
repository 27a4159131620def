import { html, svg } from "./dom.js";
import { duration } from "./format.js";

/** A value for each second, the newest last. NaN is a gap. @typedef {{label: string, values: number[]}} Series */

const width = 360, height = 132, left = 62, top = 8, bottom = height - 20;
const leastSeconds = 30;

/**
 * The least round number that is not below n.
 * @param {number} n
 * @param {number} base 1000, or 1024 for bytes.
 */
function ceiling(n, base) {
  const unit = base ** Math.floor(Math.log(n) / Math.log(base));
  return unit * ([1, 2, 4, 6, 10, 20, 40, 60, 100, 200, 400, 600].find((step) => step * unit >= n) ?? base);
}

/**
 * @param {string} title
 * @param {Series[]} series One or two.
 * @param {(value: number) => string} format
 * @param {number} base
 */
export function chart(title, series, format, base = 1000) {
  const length = series[0].values.length, seconds = Math.max(length - 1, leastSeconds);
  const most = ceiling(Math.max(1, ...series.flatMap((s) => s.values.filter(Number.isFinite))), base);
  /** @type {(i: number) => string} */
  const x = (i) => (width - ((length - 1 - i) / seconds) * (width - left)).toFixed(1);
  /** @type {(value: number) => number} */
  const y = (value) => Math.round(10 * (bottom - (value / most) * (bottom - top))) / 10;
  const tones = ["first", "second"];

  const rules = [0, most / 2, most].flatMap((value) => [
    svg("line", { class: "rule", x1: left, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, value ? format(value) : "0"),
  ]);
  const lines = series.map(({ values }, n) => {
    let line = "", area = "";
    values.forEach((value, i) => {
      if (Number.isNaN(value)) return;
      const point = `${x(i)} ${y(value)}`, begins = !Number.isFinite(values[i - 1]), ends = !Number.isFinite(values[i + 1]);
      line += `${begins ? `M${point}` : ""}L${point}`;
      area += `${begins ? `M${x(i)} ${bottom}` : ""}L${point}${ends ? `V${bottom}Z` : ""}`;
    });
    return svg("g", tones[n], svg("path", { class: "area", d: area }), svg("path", { class: "line", d: line }));
  });
  const legend = series.map(({ label, values }, n) => {
    const latest = values.at(-1) ?? NaN;
    return html("span", tones[n], html("b", "", Number.isNaN(latest) ? "–" : format(latest)), ` ${label}`);
  });
  return html("section", "card chart",
    html("h2", "", title),
    html("p", "legend", legend),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title }, rules, lines,
      svg("text", { x: left, y: height - 4 }, `${duration(seconds)} ago`),
      svg("text", { x: width, y: height - 4, "text-anchor": "end" }, "now")));
}
