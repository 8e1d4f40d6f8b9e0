// The dialog that says what an action will do, and asks before it is done.
import { changeFailure } from "./api.js";
import { byId } from "./dom.js";
import { groupName, sentence, toast } from "./widgets.js";

/** How a refusal ends if it can be overruled. */
const FORCE_HINT = /(; --force does it|, or use --force)$/;

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} effect
 * @property {string} verb For the button that acts.
 * @property {string} [cancel] For the button that does not.
 * @property {Node[]} [fields]
 * @property {string} [forced] For the choice that overrules a refusal.
 * @property {(force: boolean) => Promise<{result: string}> | void} act
 */

/** @type {Question | undefined} */
let asked;

function showError(text, canForce = false) {
  byId("hold-error").textContent = sentence(text);
  byId("force-choice").hidden = !canForce;
  byId("force").checked = false;
}

/** @param {string} group @param {Question} question @param {() => void} [done] */
export function confirm(group, question, done) {
  const form = byId("hold-form");
  asked = question;
  byId("hold-title").textContent = question.title;
  byId("hold-group").textContent = groupName(group);
  byId("hold-effect").textContent = question.effect;
  byId("hold-fields").replaceChildren(...(question.fields ?? []));
  byId("hold-fields").oninput = () => showError("");
  byId("force-label").textContent = question.forced ?? "";
  byId("hold-cancel").textContent = question.cancel ?? "Cancel";
  byId("hold-confirm").textContent = question.verb;
  showError("");
  form.ariaBusy = "false";
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    const stillOpen = () => asked === question && byId("hold").open;
    try {
      const answer = await question.act(byId("force").checked);
      if (stillOpen()) byId("hold").close();
      if (answer) toast(answer.result);
    } catch (error) {
      const text = changeFailure(error).replace(FORCE_HINT, "");
      if (stillOpen()) showError(text, FORCE_HINT.test(error.message));
      else toast(`${question.verb} failed: ${text}`);
    }
    if (asked === question) form.ariaBusy = "false";
    done?.();
  };
  byId("hold").showModal();
}
