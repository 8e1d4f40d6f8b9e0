// A group's lag over time.
import { byId, update } from "./dom.js";
import { UNIT_MS, compact, dateTime, plural } from "./format.js";
import { chip } from "./widgets.js";

const { s, min, h, d } = UNIT_MS;
const RANGES = { "5 min": 5 * min, "30 min": 30 * min, All: Infinity };
const TICK_STEPS = [10 * s, 30 * s, min, 2 * min, 5 * min, 10 * min, 30 * min, h, 3 * h, 6 * h, 12 * h, d];
const MOST_TICKS = 10;

/** Puts the ticks on round local times. */
function placeTicks(axis) {
  const step = TICK_STEPS.find((one) => (axis.max - axis.min) / one <= MOST_TICKS) ?? d;
  const zone = new Date(axis.min).getTimezoneOffset() * min;
  axis.ticks = [];
  for (let value = Math.ceil((axis.min - zone) / step) * step + zone; value <= axis.max; value += step) {
    axis.ticks.push({ value });
  }
}

function tickLabel(value, _index, ticks) {
  const step = ticks[1]?.value - ticks[0].value;
  return dateTime(value).slice(step >= 6 * h ? 5 : 11, step < min ? 19 : 16);
}

function create() {
  return new globalThis.Chart(byId("chart"), {
    type: "line",
    data: { datasets: [{ data: [], stepped: true, fill: true, borderWidth: 2, pointRadius: 0 }] },
    options: {
      animation: false,
      parsing: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: {
        x: {
          type: "linear",
          afterBuildTicks: placeTicks,
          grid: { display: false, drawBorder: false },
          ticks: { callback: tickLabel, maxRotation: 0 },
        },
        y: {
          beginAtZero: true,
          grid: { drawBorder: false },
          ticks: { callback: compact, precision: 0, maxTicksLimit: 5 },
        },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          displayColors: false,
          callbacks: { title: ([at]) => dateTime(at.raw.x), label: (at) => plural(at.raw.y, "record") },
        },
      },
    },
  });
}

export class LagChart {
  #chart = null;
  #range = "All";

  /** @param {[number, import("./api.js").Integer][]} series A time and a lag, for each change. */
  draw(series) {
    const choose = (name) => () => {
      this.#range = name;
      this.draw(series);
    };
    update(
      byId("ranges"),
      Object.keys(RANGES).map((name) => chip(name, name, name === this.#range, choose(name))),
    );

    const end = Math.max(Date.now(), series.at(-1)?.[0] ?? 0);
    const span = RANGES[this.#range];
    const start = span === Infinity ? Math.min(series[0]?.[0] ?? end, end - min) : end - span;
    const inForce = series.findLastIndex(([time]) => time <= start);
    const points = series
      .slice(Math.max(inForce, 0))
      .map(([time, lag]) => ({ x: Math.max(time, start), y: Number(lag) }));
    if (points.length) points.push({ x: end, y: points.at(-1).y });

    const peak = points.reduce((most, { y }) => Math.max(most, y), 0);
    const summary = points.length ? `${plural(points.at(-1).y, "record")} now, at most ${compact(peak)}` : "no data";
    byId("chart").setAttribute("aria-label", `Lag over time: ${summary}`);
    this.#plot(points, start, end);
  }

  #plot(points, start, end) {
    const style = getComputedStyle(document.body);
    const colour = (name) => style.getPropertyValue(name).trim();
    globalThis.Chart.defaults.font.family = style.fontFamily;
    this.#chart ??= create();
    const { x, y } = this.#chart.options.scales;
    Object.assign(this.#chart.data.datasets[0], {
      data: points,
      borderColor: colour("--graph"),
      backgroundColor: colour("--graph-fill"),
    });
    Object.assign(x, { min: start, max: end });
    x.ticks.color = y.ticks.color = colour("--muted");
    y.grid.color = colour("--line");
    this.#chart.update();
  }
}
