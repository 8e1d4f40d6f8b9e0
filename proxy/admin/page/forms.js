// What each way of changing offsets asks the user, and what it sends.
import { groupPath, post } from "./api.js";
import { h } from "./dom.js";
import { UNIT_MS, dateTime, localIso, parseInteger, parseRanges } from "./format.js";
import { muted } from "./widgets.js";

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {string} verb For the button that executes.
 * @property {Node[]} fields
 * @property {boolean} [complete] Whether it can be previewed as it opens.
 * @property {(mode: {execute: boolean, live: boolean, evict: boolean}) => Promise<any>} send Gives the plan, or throws.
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
const UNITS = { min: "minutes", h: "hours", d: "days", s: "seconds" };
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const field = (label, control, hint) => h("label", {}, label, control, hint && muted(hint));
export const input = (name, more) =>
  h("input", { name, required: true, autocomplete: "off", spellcheck: "false", ...more });

export function select(name, choices) {
  const options = Object.entries(choices).map(([value, label]) => h("option", { value }, label));
  return h("select", { name }, options);
}

/** An input for a moment, and how to read it. */
function moment(name, ms, step = 1) {
  const control = input(name, { type: "datetime-local", step, value: localIso(ms) });
  const initial = control.value;
  // A local time is ambiguous when the clocks go back, so one that is untouched keeps its meaning.
  return [control, () => (control.value === initial ? ms : new Date(control.value).getTime())];
}

const anHourAgo = () => Math.floor((Date.now() - UNIT_MS.h) / UNIT_MS.min) * UNIT_MS.min;

export function show(element, visible) {
  element.hidden = !visible;
  for (const control of element.querySelectorAll("input, select")) control.disabled = !visible;
}

/** @param {string} group @param {string[]} topics @param {{topic: string, partition: number}} [only] @returns {Form} */
export function resetForm(group, topics, only) {
  const to = select("to", TARGETS);
  if (only) to.querySelector("[value=file]").remove(); // A file names its own partitions.
  const offset = input("offset", { inputmode: "numeric" });
  const shift = input("shift", { placeholder: "-100" });
  const [at, readAt] = moment("datetime", anHourAgo());
  const amount = input("amount", { type: "number", min: 0, step: "any", value: 15 });
  const unit = select("unit", UNITS);
  const file = input("file", { type: "file" });
  const topic = input("topic", { required: topics.length === 0, list: "topics", placeholder: "All of the group's" });
  const partitions = input("partitions", { required: false, placeholder: "All, or such as 0, 2-5" });
  if (only) [topic.value, partitions.value] = [only.topic, only.partition];

  const values = {
    offset: { field: field("Offset", offset), read: () => parseInteger(offset.value) },
    shift: { field: field("Records", shift, "A negative number goes back."), read: () => parseInteger(shift.value) },
    datetime: { field: field(`Time (${ZONE})`, at), read: readAt },
    duration: {
      field: h("div.fields", {}, field("How long ago", amount), field("Unit", unit)),
      read: () => Math.round(amount.valueAsNumber * UNIT_MS[unit.value]),
    },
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
    const numbers = partitions.value.trim() ? { partitions: parseRanges(partitions.value) } : null;
    const name = topic.value.trim() || (numbers && topics.length === 1 && topics[0]);
    if (name) return { topics: [{ topic: name, ...numbers }] };
    if (numbers) throw new Error("Choose the topic that those partitions are in.");
    return { all_topics: true };
  }

  let previewedFile;

  async function send(mode) {
    if (to.value === "file") {
      if (!mode.execute) previewedFile = new Blob([await file.files[0].arrayBuffer()]);
      const path = `v1/offsets/import?group=${encodeURIComponent(group)}&execute=${mode.execute}&live=${mode.live}`;
      const { plans } = await post(path, previewedFile);
      if (!plans.length) throw new Error("The file has no offsets for this group.");
      return plans[0];
    }
    const value = to.value in values && { value: values[to.value].read() };
    return post(groupPath(group, "reset"), { to: to.value, ...value, ...readScope(), ...mode });
  }

  const fields = [field("Reset to", to), ...Object.values(values).map((value) => value.field), scope];
  return { title: "Reset offsets", verb: "Reset", fields, send, cannotEvict: () => to.value === "file" };
}

/** @param {string} group @returns {Form} */
export function undoForm(group) {
  const path = groupPath(group, "undo");
  let previewed;

  async function send(mode) {
    const plan = await post(path, { execute: false });
    if (!mode.execute) {
      previewed = plan.undoes?.number;
      return plan;
    }
    if (plan.undoes?.number !== previewed) throw new Error("The group was changed again since the preview.");
    return post(path, mode);
  }

  return { title: "Undo the last change", verb: "Undo", fields: [], complete: true, send };
}

/** @param {string} group @param {number | null} sinceMs @param {number} [atMs] @returns {Form} */
export function restoreForm(group, sinceMs, atMs) {
  const initial = atMs ?? Math.max(anHourAgo(), sinceMs ?? 0);
  const [at, readAt] = moment("at", initial, initial % 1000 ? 0.001 : 1);
  const reach = sinceMs == null ? "" : `The history begins at ${dateTime(sinceMs)}. `;
  return {
    title: "Restore offsets",
    verb: "Restore",
    fields: [field(`As they were at (${ZONE})`, at, `${reach}No offset is set later than it was then.`)],
    complete: atMs !== undefined,
    send: (mode) => post(groupPath(group, "restore"), { at_ms: readAt(), ...mode }),
  };
}
