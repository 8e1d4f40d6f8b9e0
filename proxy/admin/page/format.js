// Numbers and times as text, and back.

/** @typedef {import("./api.js").Integer} Integer */

export const UNKNOWN = "–";
export const UNIT_MS = { d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 };

const grouped = new Intl.NumberFormat("en");
const withSign = new Intl.NumberFormat("en", { signDisplay: "exceptZero" });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {Integer | null | undefined} value */
export const count = (value) => (value == null ? UNKNOWN : grouped.format(value));

/** @param {Integer} value */
export const compact = (value) => short.format(value);

/** @param {Integer} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {Integer | null} from @param {Integer | null} to */
export const difference = (from, to) =>
  from == null || to == null ? UNKNOWN : withSign.format(BigInt(to) - BigInt(from));

/** In its two largest units. @param {number | null | undefined} ms */
export function duration(ms) {
  if (ms == null) return UNKNOWN;
  if (ms > 0 && ms < 1000) return `${Math.round(ms)} ms`;
  const units = Object.entries(UNIT_MS);
  const largest = units.findIndex(([, size]) => ms >= size);
  if (largest < 0) return "0 s";
  const [[name, size], next] = units.slice(largest);
  const rest = next ? Math.floor((ms % size) / next[1]) : 0;
  return `${count(Math.floor(ms / size))} ${name}${rest ? ` ${rest} ${next[0]}` : ""}`;
}

/** @param {number} ms */
export const ago = (ms) => (Date.now() - ms < 1000 ? "just now" : `${duration(Date.now() - ms)} ago`);

/** In the browser's time zone, as an <input type="datetime-local"> takes it. @param {number} ms */
export const localIso = (ms) =>
  new Date(ms - new Date(ms).getTimezoneOffset() * UNIT_MS.min).toISOString().slice(0, -1);

/** @param {number} ms */
export const dateTime = (ms) => localIso(ms).slice(0, 19).replace("T", " ");

/** As in "0–3, 7". @param {number[]} numbers */
export function ranges(numbers) {
  const runs = [];
  for (const number of numbers.toSorted((a, b) => a - b)) {
    if (runs.at(-1)?.last === number - 1) runs.at(-1).last = number;
    else runs.push({ first: number, last: number });
  }
  return runs.map(({ first, last }) => (first === last ? first : `${first}–${last}`)).join(", ");
}

/** Kafka writes a host with a slash in front. @param {string | null} host */
export const address = (host) => host?.replace(/^\//, "");

/** As the command line writes it. */
export const partitionName = ({ topic, partition }) => `${topic}:${partition}`;

/** Of one topic. @param {{topic: string, partitions: number[] | null}} some */
export const partitionNames = ({ topic, partitions }) => `${topic}:${partitions ? ranges(partitions) : "all"}`;

/** The reverse of `ranges`. @param {string} text */
export function parseRanges(text) {
  const numbers = text.split(",").flatMap((part) => {
    const [, first, last = first] = part.match(/^\s*(\d{1,6})\s*(?:[-–]\s*(\d{1,6})\s*)?$/) ?? [];
    if (!first || +last < +first) throw new Error(`“${part.trim()}” is not a partition, or a range such as 0-3.`);
    return Array.from({ length: last - first + 1 }, (_, index) => +first + index);
  });
  return [...new Set(numbers)];
}

/** Exactly, up to 64 bits. Takes the thousands separators that the page shows. @param {string} text */
export function parseInteger(text) {
  if (!/^[-+]?(\d+|\d{1,3}(,\d{3})+)$/.test(text.trim())) throw new Error(`“${text}” is not a whole number.`);
  const value = BigInt(text.replaceAll(",", ""));
  if (value !== BigInt.asIntN(64, value)) throw new Error(`${text} does not fit in 64 bits.`);
  return value;
}
