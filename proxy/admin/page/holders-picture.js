// Draws who held which partition. Positions are SVG attributes, since the Content-Security-Policy
// forbids inline styles.
import { h } from "./dom.js";
import { dateTime, duration } from "./format.js";

/** @typedef {{number: number, name: string}} Holder */

// In pixels, as in holders.css.
const ROW = 18;
const HEAD = 36;
/** In hundredths of the width. On a narrower bar, a number would be cut, and read as another. */
const NARROWEST_LABELLED = 3;
const NARROWEST_NAMED_BREAK = 7;
const GOLDEN_ANGLE = 137.5;

const percent = (x) => `${x.toFixed(2)}%`;
const across = (left, right) => ({ x: percent(left), width: percent(right - left) });
const upright = (x, y1, y2) => ({ x1: percent(x), x2: percent(x), y1, y2 });

/** Light enough for dark text in both themes. Neighbours differ in hue and in lightness. */
const colour = (number) => `oklch(${[0.72, 0.8, 0.88][number % 3]} 0.11 ${(number * GOLDEN_ANGLE + 110) % 360})`;

/** For the legend. @param {Holder} holder */
export const swatch = ({ number }) =>
  h(
    "svg.swatch",
    {},
    h("rect", { width: "100%", height: "100%", fill: colour(number) }),
    h("text", { x: "50%", y: 13 }, number),
  );

/** @param {import("./tenures.js").Tenure} tenure */
export function period({ from, until }) {
  const [begins, ends] = [from, until].map(Number.isFinite);
  if (begins && ends) return `from ${dateTime(from)}, for ${duration(until - from)}`;
  if (begins) return `since ${dateTime(from)}`;
  return ends ? `until ${dateTime(until)}` : "all the time";
}

function bar(axis, row, y, tenure, holder, faint) {
  const [left, right] = [axis.place(tenure.from), axis.place(tenure.until)];
  const kind = holder ? "held" : tenure.holder === null ? "nobody" : "unknown";
  const label = { held: holder && `${holder.number} ${holder.name}`, nobody: "nobody", unknown: "not recorded" }[kind];
  const labelled = kind !== "nobody" && right - left >= NARROWEST_LABELLED;
  // An inner <svg> clips its text.
  return h(
    `svg.${kind}${faint ? ".faint" : ""}`,
    { ...across(left, right), y, height: ROW - 1 },
    h("title", {}, `${row.name}: ${label}, ${period(tenure)}`),
    h("rect", { width: "100%", height: "100%", fill: holder && colour(holder.number) }),
    labelled && h("text", { x: 4, y: 13 }, label),
  );
}

function scale(axis, height) {
  const days = new Set([axis.from, axis.until].map((ms) => dateTime(ms).slice(0, 10)));
  const label = (ms) => (days.size > 1 ? dateTime(ms).slice(5, 16) : dateTime(ms).slice(11));
  const ticks = axis
    .ticks()
    .map(({ ms, x }) => [h("text", { x: percent(x), y: 12 }, label(ms)), h("line", upright(x, 16, 21))]);
  const quiet = [...axis.spans, { left: 100 }].map((span, index) => {
    const before = axis.spans[index - 1];
    const left = before?.right ?? 0;
    const named = before && span.from && span.left - left >= NARROWEST_NAMED_BREAK;
    return [
      h("rect", { ...across(left, span.left), y: 21, height: height - 21 }),
      named && h("text", { x: percent((left + span.left) / 2), y: 32 }, duration(span.from - before.until)),
    ];
  });
  return h("g.scale", {}, quiet, ticks);
}

function rebalanceMark(axis, { began_ms, ended_ms, duration_ms, finished, cause }, height) {
  const [left, right] = [axis.place(began_ms), axis.place(ended_ms)];
  return h(
    "g.rebalance",
    {},
    h("title", {}, `${finished ? "Rebalance" : "Unfinished rebalance"} of ${duration(duration_ms)}: ${cause}`),
    h("rect", { ...across(left, right), y: HEAD - 4, height: height - HEAD + 4 }),
    h("line", upright(right, HEAD - 4, height)),
    h("text", { x: percent(right), y: HEAD - 3 }, "▼"),
  );
}

/**
 * @param {object} what
 * @param {import("./time-axis.js").TimeAxis} what.axis
 * @param {{name: string, topic: string, partition: number, tenures: import("./tenures.js").Tenure[]}[]} what.rows
 * @param {Map<string, Holder>} what.holders By member id.
 * @param {string | null} what.chosen The member that stands out.
 * @param {string} what.summary
 */
export function picture({ axis, rows, holders, chosen, summary }) {
  const height = HEAD + rows.length * ROW;
  const bars = rows.map((row, index) =>
    row.tenures.map((tenure) => {
      const faint = holders.has(chosen) && tenure.holder !== chosen;
      return bar(axis, row, HEAD + index * ROW, tenure, holders.get(tenure.holder), faint);
    }),
  );
  const rebalances = axis.spans.flatMap((span) => span.entries).filter((entry) => entry.isRebalance);
  const marks = rebalances.map((entry) => rebalanceMark(axis, entry, height));
  const names = rows.map(({ name, topic, partition }) =>
    h("div", { title: name }, h("span.clipped.muted", {}, topic), `:${partition}`),
  );
  return h(
    "div.picture.scroller",
    { role: "img", "aria-label": summary, tabindex: 0 },
    h("div.names", {}, names),
    h("svg.bars", { height }, scale(axis, height), bars, marks),
  );
}
