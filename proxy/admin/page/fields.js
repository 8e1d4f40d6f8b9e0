// The fields of forms, and how their values are read. What is wrong with one is said in its own terms.
import { h } from "./dom.js";
import { UNIT_MS, localIso } from "./format.js";
import { muted } from "./widgets.js";

const YEARS = { first: 1970, last: 9999 };
const UNITS = { min: "minutes", h: "hours", d: "days", s: "seconds" };

export class FieldError extends Error {
  /** @param {HTMLElement} control @param {string} message */
  constructor(control, message) {
    super(message);
    this.control = control;
  }
}

export const field = (label, control, hint) => h("label", {}, label, control, hint && muted(hint));
export const input = (name, more) =>
  h("input", { name, required: true, autocomplete: "off", spellcheck: "false", ...more });

export function select(name, choices) {
  const options = Object.entries(choices).map(([value, label]) => h("option", { value }, label));
  return h("select", { name }, options);
}

export function show(element, visible) {
  element.hidden = !visible;
  for (const control of element.querySelectorAll("input, select")) control.disabled = !visible;
}

/** @template Value @param {HTMLInputElement} control @param {(text: string) => Value} parse */
export function parsed(control, parse) {
  try {
    return parse(control.value);
  } catch (error) {
    throw new FieldError(control, error.message);
  }
}

/** An input for a moment, and how to read it. */
export function moment(name, ms, step = 1) {
  const control = input(name, { type: "datetime-local", step, value: localIso(ms) });
  const initial = control.value;

  function read() {
    // A local time is ambiguous when the clocks go back, so one that is untouched keeps its meaning.
    if (control.value === initial) return ms;
    const [year] = control.value.split("-");
    if (+year < YEARS.first || +year > YEARS.last) {
      const allowed = `It must be from ${YEARS.first} to ${YEARS.last}.`;
      throw new FieldError(control, `The year ${year} looks mistyped. ${allowed}`);
    }
    return Math.max(new Date(control.value).getTime(), 0); // East of Greenwich, 1970 began before Kafka's time 0.
  }

  return [control, read];
}

/** The fields for a time ago, and how to read them. */
export function timeAgo() {
  const amount = input("amount", { type: "number", min: 0, step: "any", value: 15 });
  const unit = select("unit", UNITS);

  function read() {
    const ms = Math.round(amount.valueAsNumber * UNIT_MS[unit.value]);
    if (ms <= Date.now()) return ms;
    const advice = "To read everything again, reset to the earliest offset.";
    throw new FieldError(amount, `${amount.value} ${UNITS[unit.value]} ago is before ${YEARS.first}. ${advice}`);
  }

  return [h("div.fields", {}, field("How long ago", amount), field("Unit", unit)), read];
}
