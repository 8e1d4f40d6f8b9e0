// What the tabs about a group's past share.
import { partitionKey } from "./columns.js";
import { h } from "./dom.js";
import { ago } from "./format.js";
import { Table } from "./table.js";
import * as ui from "./widgets.js";

export const ENTRIES_PER_PAGE = 20;

const isUpstream = (description) => description.value?.owner === "upstream";

/**
 * What stands in for entries. That nothing happened can be said only of a group that dogear coordinates.
 * @param {import("./api.js").Feed} feed @param {import("./api.js").Feed} description @param {string} whenNone
 */
export function noEntries(feed, description, whenNone) {
  if (isUpstream(description)) return ui.empty("This is not recorded while the cluster coordinates the group.");
  return ui.absent(description.value ? feed : description, whenNone);
}

/** Goes above the entries of a group that has gone back to the cluster. @param {import("./api.js").Feed} description */
export const gapNote = (description) =>
  isUpstream(description) && h("p.toolbar.muted", {}, "This covers only the time when dogear coordinated the group.");

/** Tables behind a summary, which are built only once opened, since there may be many large ones. */
export function foldedTables(name, redraw) {
  const opened = new Map();
  return (key, summary, columns, rows) => {
    const onclick = () => {
      if (opened.has(key)) return;
      opened.set(key, new Table({ name: `${name} ${key}`, key: partitionKey, redraw, columns, pageSize: 20 }));
      redraw();
    };
    return rows.length > 0 && h("details", {}, h("summary", { onclick }, summary), opened.get(key)?.render(rows));
  };
}

export function event(key, tone, ms, ...content) {
  const when = h("div.when", {}, ui.time(ms), ui.muted(ago(ms)));
  return h(`li.${tone}`, { "data-key": key }, when, h("div.what", {}, content));
}

export function newestFirst(pager, entries, show) {
  return [h("ol.events", {}, pager.slice(entries.toReversed()).map(show)), pager.controls(entries.length)];
}
