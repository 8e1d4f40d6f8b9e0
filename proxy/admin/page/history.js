// The tab that lists what was done to a group's offsets.
import { PARTITION_COLUMNS, changeColumns, number } from "./columns.js";
import { h } from "./dom.js";
import { ENTRIES_PER_PAGE, event, foldedTables, gapNote, newestFirst, noEntries } from "./events.js";
import { plural } from "./format.js";
import { Pager } from "./table.js";
import * as ui from "./widgets.js";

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
  foreign: ["Foreign commit", "warn"],
  start: ["First offsets", "info"],
  unchanged: ["No change", "plain"],
  pause: ["Pause", "plain"],
  resume: ["Resume", "plain"],
  drain: ["Drain", "plain"],
  undrain: ["Undrain", "plain"],
};

/** For the kinds that a label does not explain. Their note, if there is one, is the reason. */
const EXPLANATIONS = {
  ignored: "It was answered with success, and not applied",
  foreign: "It was stored, and is listed here",
  start: "A policy set where the group starts in partitions that had no offset",
  unchanged: "An edit left every offset where it was, so there is nothing to undo",
};

function explanation({ kind, note }) {
  return h("div.muted", {}, EXPLANATIONS[kind], note && [", since ", h("bdi", {}, note)], ".");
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
  const button = (label, onclick) =>
    h("button.small.operates", { type: "button", "data-key": label, onclick }, label);
  let samples = false;

  function show(entry, history, undone) {
    const [label, tone] = KINDS[entry.kind] ?? [entry.kind, "plain"];
    const isSample = entry.kind === "sample";
    const isExplained = entry.kind in EXPLANATIONS;
    const line = h(
      "div.line",
      {},
      ui.badge(label, tone),
      !isSample && ui.muted(`#${entry.number}`),
      entry.undoes != null && h("span", {}, `reverses #${entry.undoes}`),
      !isExplained && entry.note && h("bdi", {}, entry.note),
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
    return event(key, tone, entry.time_ms, line, isExplained && explanation(entry), offsets);
  }

  function toggleSamples() {
    samples = !samples;
    pager.page = 0;
    actions.showSamples(samples);
  }

  return ({ history: feed, description }) => {
    const history = feed.value;
    if (!history) return noEntries(feed, description, "There is no history.");
    const undone = new Set(history.entries.map((entry) => entry.undoes));
    const toolbar = h(
      "div.toolbar",
      {},
      ui.muted(history.since_ms != null && ["Restore reaches back to ", ui.time(history.since_ms), "."]),
      h("div.chips", {}, ui.chip("samples", "Show samples", samples, toggleSamples)),
    );
    if (!history.entries.length) {
      return [toolbar, noEntries(feed, description, "Nothing was reset, skipped, deleted or rewound.")];
    }
    return [gapNote(description), toolbar, newestFirst(pager, history.entries, (one) => show(one, history, undone))];
  };
}
