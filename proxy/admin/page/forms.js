// What each way of changing offsets asks the user, and what it sends.
import { groupPath, post } from "./api.js";
import { h } from "./dom.js";
import { FieldError, field, input, moment, parsed, select, show, timeAgo } from "./fields.js";
import { UNIT_MS, dateTime, parseInteger, parseRanges } from "./format.js";
import { applyPlan, importAsPlanned, planImport } from "./plans.js";

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {string} verb For the button that executes.
 * @property {Node[]} fields
 * @property {boolean} [complete] Whether it can be previewed as it opens.
 * @property {() => Promise<any>} preview Gives the plan, or throws.
 * @property {(plan: any, mode: import("./plans.js").Mode) => Promise<any>} execute Does just that plan, or throws.
 * @property {() => boolean} [cannotEvict]
 * @property {boolean} [alwaysLive] Whether it needs no consent to running members.
 * @property {(plan: any) => import("./dom.js").Content} [show] In place of the offsets. The plan is null after an edit.
 * @property {(plan: any) => void} [executed] In place of the toast.
 */

const TARGETS = {
  earliest: "The earliest offset",
  latest: "The latest offset",
  datetime: "A date and time",
  duration: "A while ago",
  offset: "An offset",
  shift: "The current offset, shifted",
  current: "The current offset",
  file: "The offsets in a file",
};
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const anHourAgo = () => Math.floor((Date.now() - UNIT_MS.h) / UNIT_MS.min) * UNIT_MS.min;

/** @param {string} group @param {string[]} topics @param {{topic: string, partition: number}} [only] @returns {Form} */
export function resetForm(group, topics, only) {
  const to = select("to", TARGETS);
  if (only) to.querySelector("[value=file]").remove(); // A file names its own partitions.
  const offset = input("offset", { inputmode: "numeric" });
  const shift = input("shift", { placeholder: "-100" });
  const [at, readAt] = moment("datetime", anHourAgo());
  const [ago, readAgo] = timeAgo();
  const file = input("file", { type: "file" });
  const topic = input("topic", { required: topics.length === 0, list: "topics", placeholder: "All of the group's" });
  const partitions = input("partitions", { required: false, placeholder: "All, or such as 0, 2-5" });
  if (only) [topic.value, partitions.value] = [only.topic, only.partition];

  const values = {
    offset: { field: field("Offset", offset), read: () => parsed(offset, parseInteger) },
    shift: { field: field("Records", shift, "A negative number goes back."), read: () => parsed(shift, parseInteger) },
    datetime: { field: field(`Time (${ZONE})`, at), read: readAt },
    duration: { field: ago, read: readAgo },
    file: { field: field("File", file, "CSV as kafka-consumer-groups writes it, or dogear's JSON.") },
  };
  const known = topics.map((value) => h("option", { value }));
  const scope = h("div.fields.row", {}, field("Topic", topic), field("Partitions", partitions));
  scope.append(h("datalist", { id: "topics" }, known));

  to.onchange = () => {
    for (const [name, value] of Object.entries(values)) show(value.field, name === to.value);
    show(scope, to.value !== "file");
  };
  to.onchange();

  function readScope() {
    const numbers = partitions.value.trim() ? { partitions: parsed(partitions, parseRanges) } : null;
    const name = topic.value.trim() || (numbers && topics.length === 1 && topics[0]);
    if (name) return { topics: [{ topic: name, ...numbers }] };
    if (numbers) throw new FieldError(topic, "Choose the topic that those partitions are in.");
    return { all_topics: true };
  }

  const isFile = () => to.value === "file";
  let previewedFile;

  async function preview() {
    if (isFile()) {
      previewedFile = new Blob([await file.files[0].arrayBuffer()]);
      return planImport(group, previewedFile);
    }
    const value = to.value in values && { value: values[to.value].read() };
    return post(groupPath(group, "reset"), { to: to.value, ...value, ...readScope() });
  }

  return {
    title: "Reset offsets",
    verb: "Reset",
    fields: [field("Reset to", to), ...Object.values(values).map((value) => value.field), scope],
    preview,
    execute: (plan, mode) =>
      isFile() ? importAsPlanned(group, previewedFile, plan, mode) : applyPlan(group, plan, mode),
    cannotEvict: isFile,
  };
}

/** @param {string} group @returns {Form} */
export function undoForm(group) {
  return {
    title: "Undo the last change",
    verb: "Undo",
    fields: [],
    complete: true,
    preview: () => post(groupPath(group, "undo")),
    execute: (plan, mode) => applyPlan(group, plan, mode),
  };
}

/** @param {string} group @param {number | null} sinceMs @param {number} [atMs] @returns {Form} */
export function restoreForm(group, sinceMs, atMs) {
  const initial = atMs ?? Math.max(anHourAgo(), sinceMs ?? 0);
  const [at, readAt] = moment("at", initial, initial % 1000 ? 0.001 : 1);
  const reach = sinceMs == null ? "" : `The history begins at ${dateTime(sinceMs)}. `;

  async function preview() {
    const at_ms = readAt();
    if (at_ms < sinceMs) throw new FieldError(at, `${reach}Choose a later time.`);
    return post(groupPath(group, "restore"), { at_ms });
  }

  return {
    title: "Restore offsets",
    verb: "Restore",
    fields: [field(`As they were at (${ZONE})`, at, `${reach}No offset is set later than it was then.`)],
    complete: atMs !== undefined,
    preview,
    execute: (plan, mode) => applyPlan(group, plan, mode),
  };
}
