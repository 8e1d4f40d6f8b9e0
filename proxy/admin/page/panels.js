// The tabs of one group. Each function makes a panel: a function from the group's feeds to what it shows.
import { h } from "./dom.js";
import { UNKNOWN, ago, count, difference, duration, plural, ranges } from "./format.js";
import { Pager, Table } from "./table.js";
import * as ui from "./widgets.js";

const ENTRIES_PER_PAGE = 20;
const MOST_NAMED = 10;

const KINDS = {
  sample: ["Sample", "plain"],
  reset: ["Reset", "info"],
  import: ["Import", "info"],
  restore: ["Restore", "info"],
  undo: ["Undo", "ok"],
  delete: ["Delete", "bad"],
  expiry: ["Expiry", "bad"],
  rewind: ["Rewind", "warn"],
  release: ["Release", "plain"],
  merge: ["Merge with the cluster", "warn"],
};

export const partitionKey = ({ topic, partition }) => `${topic}/${partition}`;

const text = (title, field) => ({ title, sort: (row) => row[field], cell: (row) => ui.clipped(row[field]) });
const number = (title, field) => ({ ...text(title, field), numeric: true, cell: (row) => count(row[field]) });

/** Kafka writes a host with a slash in front. */
const address = (host) => host?.replace(/^\//, "");

export const PARTITION_COLUMNS = [text("Topic", "topic"), { ...number("Partition", "partition"), numeric: false }];

/** The columns for an offset that goes from one field's value to another's. */
export function changeColumns(fromTitle, from, toTitle, to) {
  const offset = (value) => (value == null ? ui.muted("none") : count(value));
  return [
    { title: fromTitle, numeric: true, cell: (row) => offset(row[from]) },
    { title: toTitle, numeric: true, cell: (row) => h("strong", {}, offset(row[to])) },
    { title: "Change", numeric: true, cell: (row) => ui.muted(difference(row[from], row[to])) },
  ];
}

/** Both sides of a conflict. @param {() => void} redraw */
export function differencesTable(redraw) {
  const cost = (choice) => {
    if (!choice) return ui.muted(UNKNOWN);
    return choice.skips > 0 ? `skips ${count(choice.skips)}` : `repeats ${count(choice.repeats)}`;
  };
  const columns = [
    ...PARTITION_COLUMNS,
    number("Last agreed", "agreed"),
    number("In dogear", "dogear"),
    number("On the cluster", "cluster"),
    { title: "Keeping dogear's", numeric: true, cell: (row) => cost(row.keep_dogear) },
    { title: "Keeping the cluster's", numeric: true, cell: (row) => cost(row.keep_cluster) },
    text("Default", "kept"),
  ];
  return new Table({ name: "Both sides", key: partitionKey, redraw, columns, pageSize: 10 });
}

/** What stands in for rows that are not there. */
function absent(feed, whenNone) {
  if (feed.value || feed.error?.status === 404) return ui.empty(whenNone);
  return ui.empty(feed.error?.message ?? "Loading…");
}

/** @param {() => void} redraw */
export function partitionsPanel(redraw) {
  let greatestLag = 0;
  const member = (row) => (row.member ? h("span", { title: row.member }, who(row)) : ui.muted(UNKNOWN));
  const columns = [
    ...PARTITION_COLUMNS,
    ui.STATUS_COLUMN,
    number("Offset", "offset"),
    { ...number("End", "end"), cell: (row) => h("span", { title: `Starts at ${count(row.start)}` }, count(row.end)) },
    ...ui.lagColumns(() => greatestLag),
    {
      title: "Committed",
      numeric: true,
      sort: (row) => row.commit_time_ms,
      cell: (row) => ui.muted(row.commit_time_ms == null ? UNKNOWN : ago(row.commit_time_ms)),
    },
    { title: "Member", sort: (row) => row.client_id, cell: member },
  ];
  const withMetadata = [...columns, text("Metadata", "metadata")];
  const table = new Table({ name: "Partitions", key: partitionKey, redraw, columns });
  return ({ lag, description }) => {
    const offsets = description.value?.offsets ?? [];
    const metadata = new Map(offsets.map((one) => [partitionKey(one), one.metadata]));
    const rows = (lag.value?.partitions ?? []).map((one) => ({ ...one, metadata: metadata.get(partitionKey(one)) }));
    greatestLag = ui.greatest(rows, "lag");
    table.columns = rows.some((row) => row.metadata) ? withMetadata : columns;
    return rows.length ? table.render(rows) : absent(lag, "This group has no offsets or assigned partitions.");
  };
}

/** @param {() => void} redraw */
export function membersPanel(redraw) {
  const assignment = (row) =>
    row.assignment?.length
      ? row.assignment.map(({ topic, partitions }) => h("div.wrap", {}, topic, " ", ui.muted(ranges(partitions))))
      : ui.muted(UNKNOWN);
  const columns = [
    text("Client", "client_id"),
    { ...text("Host", "host"), cell: (row) => ui.clipped(address(row.host)) },
    { title: "Partitions", cell: assignment },
    number("Lag", "lag"),
    { title: "Connects", cell: (row) => (row.through_dogear ? "through dogear" : ui.badge("directly", "warn")) },
    text("Member id", "id"),
  ];
  const table = new Table({ name: "Members", key: (row) => row.id, redraw, columns, sortBy: "Client" });
  return ({ lag, description }) => {
    const lags = new Map();
    for (const one of lag.value?.partitions ?? []) {
      if (one.lag != null) lags.set(one.member, (lags.get(one.member) ?? 0) + Number(one.lag));
    }
    const rows = (description.value?.members ?? []).map((member) => ({ ...member, lag: lags.get(member.id) }));
    return rows.length ? table.render(rows) : absent(description, "No members are running.");
  };
}

function who({ id, client_id, host }) {
  return h("span.who", { title: id }, h("bdi", {}, client_id || id), host && ui.muted(" ", address(host)));
}

/** Tables behind a summary, which are built only once opened, since there may be many large ones. */
function foldedTables(name, redraw) {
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

function event(key, tone, ms, ...content) {
  const when = h("div.when", {}, ui.time(ms), ui.muted(ago(ms)));
  return h(`li.${tone}`, { "data-key": key }, when, h("div.what", {}, content));
}

function newestFirst(pager, entries, show) {
  return [h("ol.events", {}, pager.slice(entries.toReversed()).map(show)), pager.controls(entries.length)];
}

/** @param {() => void} redraw */
export function timelinePanel(redraw) {
  const pager = new Pager(ENTRIES_PER_PAGE, redraw);
  const folded = foldedTables("Moves at", redraw);
  const columns = [...PARTITION_COLUMNS, text("From", "from"), text("To", "to")];

  function show(rebalance) {
    const { began_ms, duration_ms, finished, member, waited_for, moved, moved_count } = rebalance;
    const listed = moved.length < moved_count ? ` (${count(moved.length)} listed)` : "";
    const waited = waited_for.slice(0, MOST_NAMED).map((one, index) => [index > 0 && ", ", who(one)]);
    const unnamed = waited_for.length - waited.length;
    const outcome = finished
      ? `Took ${duration(duration_ms)}, and ended with ${plural(rebalance.members, "member")}.`
      : `Unfinished after ${duration(duration_ms)}.`;
    return event(
      began_ms,
      finished ? "info" : "warn",
      began_ms,
      h("div.line", {}, h("strong.cause", {}, rebalance.cause), member && who(member)),
      h("div.muted", {}, outcome),
      waited.length > 0 && h("div", {}, ui.muted("Waited for "), waited, unnamed > 0 && ` and ${count(unnamed)} more`),
      folded(began_ms, `${plural(moved_count, "partition")} moved${listed}`, columns, moved),
    );
  }

  return ({ timeline }) => {
    const rebalances = timeline.value?.rebalances ?? [];
    return rebalances.length ? newestFirst(pager, rebalances, show) : absent(timeline, "No rebalances were seen.");
  };
}

/**
 * @param {() => void} redraw
 * @param {{undo(): void, restore(ms: number): void, showSamples(on: boolean): void}} actions
 */
export function historyPanel(redraw, actions) {
  const pager = new Pager(ENTRIES_PER_PAGE, redraw);
  const folded = foldedTables("Offsets of entry", redraw);
  const changed = [...PARTITION_COLUMNS, ...changeColumns("Before", "before", "After", "offset")];
  const sampled = [...PARTITION_COLUMNS, number("Offset", "offset")];
  const button = (label, onclick) => h("button.small", { type: "button", "data-key": label, onclick }, label);
  let samples = false;

  function show(entry, history, undone) {
    const [label, tone] = KINDS[entry.kind] ?? [entry.kind, "plain"];
    const isSample = entry.kind === "sample";
    const line = h(
      "div.line",
      {},
      ui.badge(label, tone),
      !isSample && ui.muted(`#${entry.number}`),
      entry.undoes != null && h("span", {}, `reverses #${entry.undoes}`),
      entry.by && h("span", {}, ui.muted("by "), h("bdi", {}, entry.by)),
      undone.has(entry.number) && ui.badge("undone"),
      h(
        "div.actions",
        {},
        entry.number === history.undoable && button("Undo…", actions.undo),
        button("Restore to here…", () => actions.restore(entry.time_ms)),
      ),
    );
    const key = `${entry.number}-${entry.time_ms}`;
    const offsets = folded(key, plural(entry.offsets.length, "offset"), isSample ? sampled : changed, entry.offsets);
    return event(key, tone, entry.time_ms, line, offsets);
  }

  function toggleSamples() {
    samples = !samples;
    pager.page = 0;
    actions.showSamples(samples);
  }

  return ({ history: feed }) => {
    const history = feed.value;
    if (!history) return absent(feed, "There is no history.");
    const undone = new Set(history.entries.map((entry) => entry.undoes));
    const toolbar = h(
      "div.toolbar",
      {},
      ui.muted(history.since_ms != null && ["Restore reaches back to ", ui.time(history.since_ms), "."]),
      h("div.chips", {}, ui.chip("samples", "Show samples", samples, toggleSamples)),
    );
    const entries = newestFirst(pager, history.entries, (entry) => show(entry, history, undone));
    return [toolbar, history.entries.length ? entries : ui.empty("Nothing was reset, deleted or rewound.")];
  };
}
