// The tabs that show a group as it is now. Each function makes a panel: a function from its feeds to what it shows.
import { PARTITION_COLUMNS, number, partitionKey, text } from "./columns.js";
import { h } from "./dom.js";
import { UNKNOWN, address, ago, count, partitionName, ranges } from "./format.js";
import { canBeSteered, describeDrain } from "./orders.js";
import { Table } from "./table.js";
import * as ui from "./widgets.js";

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
      !group.paused && !row.paused && canBeSteered(group) && button("pause", "Pause…", actions.pause),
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
  const metadataColumn = { ...text("Metadata", "metadata"), span: 3 };
  const actionsColumn = { title: "Actions", span: 3, cell: buttons };
  const table = new Table({ name: "Partitions", key: partitionKey, redraw, columns });
  return ({ lag, description }) => {
    group = description.value;
    const offsets = group?.offsets ?? [];
    const metadata = new Map(offsets.map((one) => [partitionKey(one), one.metadata]));
    const rows = (lag.value?.partitions ?? []).map((one) => ({ ...one, metadata: metadata.get(partitionKey(one)) }));
    greatestLag = ui.greatest(rows, "lag");
    const further = [rows.some((row) => row.metadata) && metadataColumn, group?.owner === "local" && actionsColumn];
    table.columns = [...columns, ...further.filter(Boolean)];
    if (rows.length) return table.render(rows);
    // The lag is a round behind the description, and missing just after a start.
    if (offsets.length) return ui.absent(lag, "The lag is not known yet.");
    return ui.absent(description, "This group has no offsets or assigned partitions.");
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
    { ...text("Client", "client_id"), span: 2 },
    { ...text("Host", "host"), cell: (row) => ui.clipped(address(row.host)) },
    { title: "Partitions", span: 2, cell: holdings },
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
    table.columns = canBeSteered(description.value) ? [...columns, actionsColumn] : columns;
    if (rows.length) return table.render(rows);
    if (description.value?.member_count === null) return ui.empty("The cluster does not name this group's members.");
    return ui.absent(description, "No members are running.");
  };
}
