// The dialog that changes offsets. It shows what will happen before it acts.
import { changeFailure, reason } from "./api.js";
import { PARTITION_COLUMNS, changeColumns, partitionKey } from "./columns.js";
import { byId, h, update } from "./dom.js";
import { count, plural } from "./format.js";
import { isOutdated } from "./plans.js";
import { Table } from "./table.js";
import { groupName, muted, notice, sentence, time, toast, whoAll } from "./widgets.js";

const moving = (plan) => plan.changes.filter((change) => change.current !== change.new);

const fullStop = (text) => text.replace(/\.?$/, ".");

const outcomeOf = (promise) =>
  promise.then(
    (plan) => ({ plan }),
    (error) => ({ error }),
  );

function warnings(plan) {
  const texts = [plan.creates_group && "there is no such group yet, so this creates it", ...(plan.warnings ?? [])];
  const notices = texts.filter(Boolean).map((text) => notice("warn", fullStop(text)));
  return notices.length > 0 && h("div.notices", { id: "plan-warnings", role: "alert" }, notices);
}

function describe(plan) {
  const total = (sign) =>
    moving(plan)
      .filter((change) => change.current != null && change.new != null)
      .map((change) => sign * (BigInt(change.new) - BigInt(change.current)))
      .reduce((sum, distance) => (distance > 0n ? sum + distance : sum), 0n);
  const [again, skipped] = [total(-1n), total(1n)];
  const { undoes } = plan;
  return h(
    "p",
    { id: "plan-summary", tabindex: -1 },
    undoes && [`Reverses the ${undoes.kind} of `, time(undoes.time_ms), undoes.by && ` by ${undoes.by}`, ". "],
    h("strong", {}, `Changes ${count(moving(plan).length)} of ${plural(plan.changes.length, "offset")}. `),
    again > 0n && `Records to read again: ${count(again)}. `,
    skipped > 0n && `Records to skip: ${count(skipped)}. `,
    muted("Nothing has changed yet."),
  );
}

function disturbance({ members, owners, all_rejoin }) {
  if (!members) return null;
  const effect = all_rejoin
    ? `All members are fenced and have to rejoin, since ${all_rejoin}.`
    : [
        `This disturbs ${owners.length || "none"} of the ${plural(members, "member")}`,
        owners.length > 0 && [": ", whoAll(owners), ". An owner lets go, and carries on from the new offset"],
        ".",
      ];
  return h("p.wrap", { id: "disturbed" }, effect);
}

/** The dialog for one change of offsets. Only what was previewed can be executed: any edit drops the plan. */
class Proposal {
  #plan = null;
  #busy = false;
  #version = 0;
  #table = new Table({
    name: "Plan",
    key: partitionKey,
    redraw: () => this.#draw(),
    columns: [
      ...PARTITION_COLUMNS,
      ...changeColumns("Current", "current", "New", "new"),
      { title: "Note", span: 3, cell: (row) => row.note && h("div.wrap.muted", {}, row.note) },
    ],
  });

  /** @param {import("./forms.js").Form} form @param {() => void} done */
  constructor(form, done) {
    Object.assign(this, { form, done });
  }

  drop() {
    this.#version++;
    this.#plan = null;
    this.#busy = false;
    this.#table.rewind();
    byId("live").checked = byId("evict").checked = false;
    this.#draw();
    byId("change-error").textContent = "";
    byId("change-fields").querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  }

  /** @param {string} [refusal] Why the last plan was not executed. */
  async preview(refusal) {
    if (this.#busy) return;
    this.drop();
    const version = this.#version;
    const { plan, error } = await this.#await(this.form.preview());
    if (version !== this.#version) return;
    const next = plan ? refusal && "Here is a new preview: check it, and confirm again." : reason(error);
    this.#settle(plan, [refusal, next]);
    error?.control?.setAttribute("aria-invalid", "true");
    (error?.control ?? byId("plan-summary") ?? byId("preview")).focus({ preventScroll: true });
    // On a small screen, what must be read first may be above or below the part that is in view.
    if (plan) byId(refusal ? "change-error" : "plan").scrollIntoView();
  }

  async execute() {
    if (this.#busy || !this.#plan) return;
    if (this.#lacksConsent()) return this.#askForConsent();
    const version = this.#version;
    const mode = { live: byId("live").checked, evict: byId("evict").checked };
    const { plan, error } = await this.#await(this.form.execute(this.#plan, mode));
    this.done();
    const stillOpen = version === this.#version;
    if (plan) {
      if (stillOpen) byId("change").close();
      if (stillOpen && this.form.executed) this.form.executed(plan);
      else toast(`${this.form.verb} done: ${plural(moving(plan).length, "offset")} changed.`);
    } else if (stillOpen) {
      this.#settle(null, [changeFailure(error)]);
      byId("preview").focus();
      if (isOutdated(error)) await this.preview(reason(error));
    } else {
      toast(`${this.form.verb} failed: ${changeFailure(error)}`);
    }
  }

  #await(request) {
    this.#busy = true;
    this.drawButtons();
    return outcomeOf(request);
  }

  #settle(plan, errors) {
    this.#busy = false;
    this.#plan = plan;
    this.#draw();
    byId("change-error").textContent = errors.filter(Boolean).map(sentence).map(fullStop).join(" ");
    byId("change-error").scrollIntoView({ block: "nearest" });
  }

  #askForConsent() {
    byId("live-missing").textContent = "Members are running. Tick “Do it live”, or stop them first.";
    byId("execute").scrollIntoView({ block: "nearest" }); // The message has pushed it down.
    byId("live").focus();
  }

  #needsConsent() {
    return this.#plan?.members > 0 && !this.form.alwaysLive;
  }

  #lacksConsent() {
    return this.#needsConsent() && !byId("live").checked;
  }

  #draw() {
    const plan = this.#plan;
    const offsets = () => plan && [describe(plan), plan.changes.length > 0 && this.#table.render(plan.changes)];
    update(byId("plan"), plan && warnings(plan), (this.form.show ?? offsets)(plan), plan && disturbance(plan));
    byId("live-choice").hidden = !this.#needsConsent();
    byId("evict-choice").hidden = !plan?.owners.length || Boolean(this.form.cannotEvict?.());
    byId("live-members").textContent = plan ? `Do it live, with ${plural(plan.members, "member")} running.` : "";
    this.drawButtons();
  }

  drawButtons() {
    byId("change-form").setAttribute("aria-busy", String(this.#busy));
    byId("preview").classList.toggle("primary", !this.#plan);
    byId("execute").hidden = !this.#plan?.changes.length;
    byId("execute").textContent = this.form.verb + (this.#needsConsent() ? " live" : "");
    byId("execute").setAttribute("aria-disabled", String(this.#busy || this.#lacksConsent()));
    byId("live-missing").textContent = "";
  }
}

/** @type {Proposal | undefined} */
let proposal;

/** @param {string} group @param {import("./forms.js").Form} form @param {() => void} done */
export function proposeChange(group, form, done) {
  proposal?.drop();
  proposal = new Proposal(form, done);
  byId("change-title").textContent = form.title;
  byId("change-group").textContent = groupName(group);
  byId("change-fields").replaceChildren(...form.fields);
  byId("change-fields").oninput = () => proposal.drop();
  byId("live").onchange = () => proposal.drawButtons();
  byId("execute").onclick = () => proposal.execute();
  byId("change").onclose = () => byId("change").open || proposal.drop();
  byId("change-form").onsubmit = (event) => {
    event.preventDefault();
    proposal.preview();
  };
  proposal.drop();
  byId("change").showModal();
  if (form.complete) proposal.preview();
}
