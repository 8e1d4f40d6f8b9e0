// Small parts that the views share.
import { byId, h } from "./dom.js";
import { UNKNOWN, address, count, dateTime, duration } from "./format.js";

/** From the best to the worst. */
export const STATUSES = {
  OK: { tone: "ok", meaning: "Keeping up, or catching up" },
  WARN: { tone: "warn", meaning: "Committing, but the lag keeps growing" },
  REWIND: { tone: "info", meaning: "An offset moved backwards" },
  STALL: { tone: "bad", meaning: "Committing the same offset while there is lag" },
  STOP: { tone: "bad", meaning: "No longer committing while there is lag" },
};

const SEVERITIES = Object.keys(STATUSES);
const TOAST_MS = 6000;
const MOST_NAMED = 10;

/** @param {string} text @param {string} [tone] @param {string} [title] */
export const badge = (text, tone = "plain", title) => h(`span.badge.${tone}`, { title }, text);

/** @param {string} status */
export const statusBadge = (status) =>
  h(`span.badge.status.${STATUSES[status]?.tone ?? "plain"}`, { title: STATUSES[status]?.meaning }, status);

/** The server's messages begin in lower case, as dogear's name always does. @param {string} text */
export const sentence = (text) => text.replace(/^(?!dogear)./, (first) => first.toUpperCase());

/** @param {"info" | "warn" | "bad"} tone @param {string} text */
export const notice = (tone, text) => h(`p.notice.${tone}`, {}, sentence(text));

export const muted = (...content) => h("span.muted", {}, content);

export const empty = (/** @type {string} */ text) => h("p.empty", {}, text);

/** One line of users' text, cut short if need be. @param {string | null} text */
export const clipped = (text) => (text ? h("span.clipped", { title: text }, text) : muted(UNKNOWN));

/** @param {string} label @param {string} value @param {string | false} [detail] */
export const figure = (label, value, detail) =>
  h("div", {}, h("dt", {}, label), h("dd", {}, h("strong", {}, value), " ", muted(detail)));

/** @param {string} key @param {import("./dom.js").Content} label @param {boolean} on @param {() => void} onclick */
export const chip = (key, label, on, onclick) =>
  h("button", { type: "button", "data-key": key, "aria-pressed": String(on), onclick }, label);

/**
 * A button in a table's row. `subject` names the row for a screen reader. It keeps the focus when its label changes.
 * @param {string} key @param {string} label @param {string} subject @param {() => void} onclick
 * @param {"operates" | "administers"} [role] Who is shown it.
 */
export function rowButton(key, label, subject, onclick, role = "operates") {
  const name = `${label.replace("…", "")} ${subject}`;
  return h(`button.small.${role}`, { type: "button", "data-key": key, "aria-label": name, onclick }, label);
}

/** A member. */
export function who({ id, client_id, host }) {
  return h("span.who", { title: id }, h("bdi", {}, client_id || id), host && muted(" ", address(host)));
}

/** The first few of some members. @param {any[]} members */
export function whoAll(members) {
  const named = members.slice(0, MOST_NAMED).map((one, index) => [index > 0 && ", ", who(one)]);
  return [named, members.length > MOST_NAMED && ` and ${count(members.length - MOST_NAMED)} more`];
}

/** @param {number} ms */
export const time = (ms) => h("time", { datetime: new Date(ms).toISOString() }, dateTime(ms));

/** @param {string} group */
export const groupName = (group) => group || "(the empty id)";

/** What stands in for rows that are not there. @param {import("./api.js").Feed} feed @param {string} whenNone */
export function absent(feed, whenNone) {
  if (feed.value || feed.error?.status === 404) return empty(whenNone);
  return empty(feed.error?.message ?? "Loading…");
}

/** Of a group or a partition, which may have unread records before it has an offset, and so a lag. */
export const oldestUnread = ({ lag, age_ms }) => (lag || age_ms ? duration(age_ms) : UNKNOWN);

/** Of a group or a partition. */
export function catchUp({ lag, status, catch_up_ms }) {
  // A healthy consumer is always a commit behind, and has nothing to catch up on.
  if (!lag || (status === "OK" && catch_up_ms == null)) return UNKNOWN;
  return catch_up_ms == null ? "not at this rate" : duration(catch_up_ms);
}

/** Of a group or a partition. */
export const retentionLeft = ({ retention_left_ms: ms }) => (ms == null ? UNKNOWN : duration(Number(ms)));

/** @type {import("./table.js").Column} */
export const STATUS_COLUMN = {
  title: "Status",
  worstFirst: true,
  sort: (row) => SEVERITIES.indexOf(row.status),
  cell: (row) => statusBadge(row.status),
};

/** The columns that groups and partitions have in common. @returns {import("./table.js").Column[]} */
export function lagColumns(/** @type {() => number} */ greatestLag) {
  const bar = (row) =>
    h("progress", { value: Number(row.lag ?? 0), max: greatestLag() || 1, "aria-hidden": "true" });
  return [
    {
      title: "Lag",
      numeric: true,
      sort: (row) => row.lag,
      cell: (row) => h("span.lag", {}, row.lag ? count(row.lag) : muted(count(row.lag)), bar(row)),
    },
    {
      title: "Oldest unread",
      numeric: true,
      sort: (row) => row.age_ms,
      cell: (row) => (row.age_ms ? oldestUnread(row) : muted(oldestUnread(row))),
    },
    {
      title: "Catches up in",
      numeric: true,
      sort: (row) => row.catch_up_ms ?? (row.lag ? Infinity : null),
      cell: (row) => (row.catch_up_ms ? catchUp(row) : muted(catchUp(row))),
    },
    {
      title: "Deleted in",
      hint: "The time until retention may delete unread records",
      numeric: true,
      sort: (row) => row.retention_left_ms,
      cell: (row) => muted(retentionLeft(row)),
    },
  ];
}

/** @param {any[]} rows @param {string} field */
export const greatest = (rows, field) => rows.reduce((most, row) => Math.max(most, Number(row[field] ?? 0)), 0);

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  byId("toast").textContent = sentence(text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}
