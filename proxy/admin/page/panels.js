// The tabs of one group. Each function makes a panel: a function from the group's feeds to what it shows.
import { h } from "./dom.js";
import { UNKNOWN, address, ago, count, difference, duration, partitionName, plural, ranges } from "./format.js";
import { describeDrain, takesOrders } from "./orders.js";
import { Pager, Table } from "./table.js";
import { inOrder } from "./tenures.js";
import * as ui from "./widgets.js";

const ENTRIES_PER_PAGE = 20;

const KINDS = {
  sample: ["Sample", "plain"],
  reset: ["Reset", "info"],
  skip: ["Skip", "info"],
  import: ["Import", "info"],
  restore: ["Restore", "info"],
  undo: ["Undo", "ok"],
  delete: ["Delete", "bad"],
  expiry: ["Expiry", "bad"],
  rewind: ["Rewind", "warn"],
  release: ["Release", "plain"],
  merge: ["Merge with the cluster", "warn"],
  ignored: ["Ignored commit", "warn"],
  pause: ["Pause", "plain"],
  resume: ["Resume", "plain"],
  drain: ["Drain", "plain"],
  undrain: ["Undrain", "plain"],
};
const WHY_IGNORED =
  "It came late, after a reset, skip or pause, or from a former owner. It was answered with success, and not applied.";

export const partitionKey = ({ topic, partition }) => `${topic}/${partition}`;

const text = (title, field) => ({ title, sort: (row) => row[field], cell: (row) => ui.clipped(row[field]) });
const number = (title, field) => ({ ...text(title, field), numeric: true, cell: (row) => count(row[field]) });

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

const PARTITION_STATUS = {
  ...ui.STATUS_COLUMN,
  sort: (row) => (row.paused ? null : ui.STATUS_COLUMN.sort(row)),
  cell: (row) =>
    row.paused ? ui.badge("paused", "info", "Its status does not count for the group's") : ui.statusBadge(row.status),
};

/**
 * @param {() => void} redraw
 * @param {Record<"pause" | "resume" | "skip" | "reset", (partition: any) => void>} actions
 */
export function partitionsPanel(redraw, actions) {
  let greatestLag = 0;
  let group;
  const buttons = (row) => {
    const button = (key, label, action) => ui.rowButton(key, label, partitionName(row), () => action(row));
    return h(
      "div.buttons",
      {},
      !group.paused && row.paused && button("pause", "Resume…", actions.resume),
      !group.paused && !row.paused && takesOrders(group) && button("pause", "Pause…", actions.pause),
      button("skip", "Skip…", actions.skip),
      button("reset", "Reset…", actions.reset),
    );
  };
  const member = (row) => (row.member ? h("span", { title: row.member }, ui.who(row)) : ui.muted(UNKNOWN));
  const columns = [
    ...PARTITION_COLUMNS,
    PARTITION_STATUS,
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
  const [metadataColumn, actionsColumn] = [text("Metadata", "metadata"), { title: "Actions", cell: buttons }];
  const table = new Table({ name: "Partitions", key: partitionKey, redraw, columns });
  return ({ lag, description }) => {
    group = description.value;
    const offsets = group?.offsets ?? [];
    const metadata = new Map(offsets.map((one) => [partitionKey(one), one.metadata]));
    const rows = (lag.value?.partitions ?? []).map((one) => ({ ...one, metadata: metadata.get(partitionKey(one)) }));
    greatestLag = ui.greatest(rows, "lag");
    const further = [rows.some((row) => row.metadata) && metadataColumn, group?.owner === "local" && actionsColumn];
    table.columns = [...columns, ...further.filter(Boolean)];
    return rows.length ? table.render(rows) : ui.absent(lag, "This group has no offsets or assigned partitions.");
  };
}

function holdings({ assignment, drained, waiting, releasing }) {
  const topics = (some) =>
    some.map(({ topic, partitions }) => h("div.wrap", {}, topic, " ", ui.muted(ranges(partitions))));
  const content = [
    assignment?.length > 0 && topics(assignment),
    drained && ui.badge("drained", "info", `By ${describeDrain(drained)}`),
    waiting && ui.badge("waiting for a seat", "info", "It takes over from the next member that leaves"),
    releasing?.length > 0 && h("div.line", {}, ui.badge("has yet to let go", "warn"), topics(releasing)),
  ];
  return content.some(Boolean) ? h("div.holdings", {}, content) : ui.muted(UNKNOWN);
}

/** @param {() => void} redraw @param {{drain(member: any): void, undrain(drain: any): void}} actions */
export function membersPanel(redraw, actions) {
  const button = (row) =>
    row.drained
      ? ui.rowButton("drain", "Undrain…", row.client_id, () => actions.undrain(row.drained))
      : ui.rowButton("drain", "Drain…", row.client_id, () => actions.drain(row));
  const actionsColumn = { title: "Actions", cell: button };
  const columns = [
    text("Client", "client_id"),
    { ...text("Host", "host"), cell: (row) => ui.clipped(address(row.host)) },
    { title: "Partitions", cell: holdings },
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
    table.columns = takesOrders(description.value) ? [...columns, actionsColumn] : columns;
    return rows.length ? table.render(rows) : ui.absent(description, "No members are running.");
  };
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

  function show(entry) {
    const { key, isRebalance, began_ms, duration_ms, finished, member, waited_for, moved, moved_count } = entry;
    const listed = moved.length < moved_count ? ` (${count(moved.length)} listed)` : "";
    const [kind, tone] = isRebalance ? ["Rebalance", finished ? "info" : "warn"] : ["No rebalance", "plain"];
    const outcome = finished
      ? `Took ${duration(duration_ms)}, and ended with ${plural(entry.members, "member")}.`
      : `Unfinished after ${duration(duration_ms)}.`;
    return event(
      key,
      isRebalance ? tone : `${tone}.hollow`,
      began_ms,
      h("div.line", {}, ui.badge(kind, tone), member && ui.who(member)),
      h("strong.cause", {}, entry.cause),
      isRebalance && h("div.muted", {}, outcome),
      waited_for.length > 0 && h("div", {}, ui.muted("Waited for "), ui.whoAll(waited_for)),
      folded(key, `${plural(moved_count, "partition")} moved${listed}`, columns, moved),
    );
  }

  return ({ timeline }) => {
    const entries = inOrder(timeline.value);
    return entries.length ? newestFirst(pager, entries, show) : ui.absent(timeline, "No rebalances were seen.");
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
  const columnsOf = {
    sample: [...PARTITION_COLUMNS, number("Offset", "offset")],
    ignored: [...PARTITION_COLUMNS, number("The consumer sent", "before"), number("It stayed at", "offset")],
  };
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
      entry.note && h("bdi", {}, entry.note),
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
    const columns = columnsOf[entry.kind] ?? changed;
    const size = entry.offsets.length;
    const offsets = size > 0 && folded(key, plural(size, "offset"), columns, entry.offsets);
    return event(key, tone, entry.time_ms, line, entry.kind === "ignored" && h("div.muted", {}, WHY_IGNORED), offsets);
  }

  function toggleSamples() {
    samples = !samples;
    pager.page = 0;
    actions.showSamples(samples);
  }

  return ({ history: feed }) => {
    const history = feed.value;
    if (!history) return ui.absent(feed, "There is no history.");
    const undone = new Set(history.entries.map((entry) => entry.undoes));
    const toolbar = h(
      "div.toolbar",
      {},
      ui.muted(history.since_ms != null && ["Restore reaches back to ", ui.time(history.since_ms), "."]),
      h("div.chips", {}, ui.chip("samples", "Show samples", samples, toggleSamples)),
    );
    const entries = newestFirst(pager, history.entries, (entry) => show(entry, history, undone));
    return [toolbar, history.entries.length ? entries : ui.empty("Nothing was reset, skipped, deleted or rewound.")];
  };
}
