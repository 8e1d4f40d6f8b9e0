// Showing the records at a committed offset, and moving the group past them.
import { groupPath, post } from "./api.js";
import { confirm } from "./confirm.js";
import { byId, h } from "./dom.js";
import { field, input } from "./fields.js";
import { UNKNOWN, count, partitionName, plural } from "./format.js";
import { badge, muted, time } from "./widgets.js";

const TITLES = ["Action", "Offset", "Time", "Key", "Headers", "Value"];
const SHOWN_HEX_DIGITS = 64;
const LAST_DATE_MS = Date.UTC(9999, 0);

/** Spells out the characters that would be invisible, or reorder the text around them. */
const printable = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (one) => `\\u${one.charCodeAt().toString(16).padStart(4, 0)}`);

function bytes(row, name) {
  const [text, size] = [row[name], row[`${name}_size`]];
  if (!size) return muted(text == null ? "null" : "empty");
  const hex = row[`${name}_hex`]?.slice(0, SHOWN_HEX_DIGITS);
  const shown = hex ? hex.length / 2 : new Blob([text]).size;
  const rest = shown < size && muted(`… ${plural(size, "byte")}`);
  return [h("bdi", {}, hex ? [muted("0x"), hex] : printable(text)), rest];
}

/** A producer may write any number there. */
const recordTime = (ms) => (ms == null || ms > LAST_DATE_MS ? count(ms) : time(ms));

function recordRow(record, isPlanned, isHidden) {
  const header = (one) => h("div.bytes", {}, h("bdi", {}, printable(one.key)), muted("="), bytes(one, "value"));
  const skipped = isPlanned && record.skipped;
  const cells = [
    skipped ? badge("skip", "warn") : muted(isPlanned ? "keep" : UNKNOWN),
    count(record.offset),
    muted(recordTime(record.time_ms)),
    h("div.bytes", {}, bytes(record, "key")),
    record.headers.length ? record.headers.map(header) : muted(UNKNOWN),
    h("div.bytes", {}, bytes(record, "value")),
  ];
  if (isHidden) cells.splice(-3, 3, ...TITLES.slice(-3).map(() => muted("hidden from this role")));
  const titled = cells.map((cell, index) => h("td", { "data-title": TITLES[index] }, cell));
  return h(skipped ? "tr.skipped" : "tr", {}, titled);
}

function recordsTable(records, isPlanned, isHidden) {
  const head = h("tr", {}, TITLES.map((title) => h("th", { scope: "col" }, title)));
  const body = records.map((record) => recordRow(record, isPlanned, isHidden));
  const table = h("table.records", {}, h("thead", {}, head), h("tbody", {}, body));
  return h("div.scroller", { role: "region", "aria-label": "Records", tabindex: 0, "data-key": "records" }, table);
}

function summary(plan) {
  const [change] = plan.changes;
  const hidden = plan.count - plan.records.filter((record) => record.skipped).length;
  return h(
    "p.wrap",
    { id: "plan-summary", tabindex: -1 },
    h("strong", {}, `Skips ${plural(plan.count, "record")}, and carries on from offset ${count(change.new)}. `),
    plan.dead_letter_topic && `Copies go to ${plan.dead_letter_topic} first. `,
    hidden > 0 && `Not shown: ${count(hidden)} in the middle. `,
    change.note && `Note: ${change.note}. `,
    muted("Nothing has changed yet."),
  );
}

function offerUndo(group, { count: skipped, changes: [change], dead_letter_topic }, undo) {
  confirm(group, {
    title: `Skipped ${plural(skipped, "record")}`,
    effect:
      `The group carries on from offset ${count(change.new)} of ${partitionName(change)}. ` +
      "Undo goes back to the skipped records, and reads all that follows them again." +
      (dead_letter_topic ? ` The copies in ${dead_letter_topic} stay.` : ""),
    cancel: "Close",
    verb: "Undo…",
    act: () => {
      byId("hold").close(); // First, so that the next dialog knows where to give the focus back.
      undo();
    },
  });
}

/**
 * @param {string} group @param {{topic: string, partition: number}} at @param {() => void} undo
 * @returns {import("./forms.js").Form}
 */
export function skipForm(group, { topic, partition }, undo) {
  const amount = input("count", { type: "number", min: 1, max: 10_000, value: 1 });
  const deadLetters = input("dead_letter_topic", { required: false, placeholder: "None" });
  const uncommitted = h("input", { name: "uncommitted", type: "checkbox" });
  let last = { records: [] };

  function send(more) {
    const copyTo = deadLetters.value.trim();
    return post(groupPath(group, "skip"), {
      topic,
      partition,
      count: amount.valueAsNumber,
      uncommitted: uncommitted.checked,
      ...(copyTo && { dead_letter_topic: copyTo }),
      ...more,
    });
  }

  // The records stay in view during an edit, since the count is read off them.
  function show(plan) {
    last = plan ?? last;
    const lead = plan ? summary(plan) : h("p.muted", {}, "Preview to see what would be skipped.");
    return last.records.length > 0 && [lead, recordsTable(last.records, Boolean(plan), last.contents_hidden)];
  }

  return {
    title: `Skip records of ${partitionName({ topic, partition })}`,
    verb: "Skip",
    fields: [
      field("How many", amount, "The bad record may not be the first."),
      field("Dead-letter topic", deadLetters, "They are copied there first. It must exist."),
      h("label.choice.row", {}, uncommitted, "Count aborted records too, as a read_uncommitted consumer gets them."),
    ],
    complete: true,
    alwaysLive: true,
    preview: send,
    // If the group has moved on since the preview, dogear refuses.
    execute: (plan, { evict }) => send({ from: plan.records[0].offset, evict, execute: true }),
    show,
    executed: (plan) => offerUndo(group, plan, undo),
  };
}
