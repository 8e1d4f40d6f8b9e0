// The dialogs that change a group. Each shows what will happen before it acts.
import { groupPath, post } from "./api.js";
import { byId, h, update } from "./dom.js";
import { count, plural } from "./format.js";
import { PARTITION_COLUMNS, changeColumns, partitionKey } from "./panels.js";
import { Table } from "./table.js";
import { groupName, muted, time, toast } from "./widgets.js";

const moving = (plan) => plan.changes.filter((change) => change.current !== change.new);

/** @param {Error & {status?: number}} error */
const afterAttempt = (error) =>
  error.status === 0 ? `${error.message} The change may have been made all the same.` : error.message;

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

/** The dialog for one change of offsets. Only what was previewed can be executed: any edit drops the plan. */
class Proposal {
  #plan = null;
  #busy = false;
  #edition = 0;
  #table = new Table({
    name: "Plan",
    key: partitionKey,
    redraw: () => this.#draw(),
    columns: [
      ...PARTITION_COLUMNS,
      ...changeColumns("Current", "current", "New", "new"),
      { title: "Note", cell: (row) => h("div.wrap.muted", {}, row.note) },
    ],
  });

  /** @param {import("./forms.js").Form} form @param {() => void} done */
  constructor(form, done) {
    Object.assign(this, { form, done });
  }

  drop() {
    this.#edition++;
    this.#plan = null;
    this.#busy = false;
    this.#table.rewind();
    byId("live").checked = false;
    this.#draw();
    byId("change-error").textContent = "";
  }

  async preview() {
    if (this.#busy) return;
    this.drop();
    const edition = this.#edition;
    const outcome = await this.#send({ execute: false, live: false });
    if (edition !== this.#edition) return;
    this.#settle(outcome.plan, outcome.error?.message);
    byId("plan-summary")?.focus();
  }

  async execute() {
    if (!this.#ready()) return;
    const edition = this.#edition;
    const { plan, error } = await this.#send({ execute: true, live: byId("live").checked });
    this.done();
    const stillOpen = edition === this.#edition;
    if (plan) {
      if (stillOpen) byId("change").close();
      toast(`${this.form.verb} done: ${plural(moving(plan).length, "offset")} changed.`);
    } else if (stillOpen) {
      this.#settle(null, afterAttempt(error));
      byId("preview").focus();
    } else {
      toast(`${this.form.verb} failed: ${afterAttempt(error)}`);
    }
  }

  async #send(mode) {
    this.#busy = true;
    this.drawButtons();
    return this.form.send(mode).then(
      (plan) => ({ plan }),
      (error) => ({ error }),
    );
  }

  #settle(plan, complaint) {
    this.#busy = false;
    this.#plan = plan;
    this.#draw();
    byId("change-error").textContent = complaint ?? "";
  }

  #ready() {
    return !this.#busy && this.#plan?.changes.length > 0 && (!this.#plan.members || byId("live").checked);
  }

  #draw() {
    const plan = this.#plan;
    update(byId("plan"), plan && [describe(plan), plan.changes.length > 0 && this.#table.render(plan.changes)]);
    byId("live-choice").hidden = !plan?.members;
    byId("live-members").textContent = plan ? `Do it live, with ${plural(plan.members, "member")} running.` : "";
    this.drawButtons();
  }

  drawButtons() {
    byId("change-form").setAttribute("aria-busy", String(this.#busy));
    byId("preview").classList.toggle("primary", !this.#plan);
    byId("execute").hidden = !this.#plan;
    byId("execute").textContent = this.form.verb + (this.#plan?.members ? " live" : "");
    byId("execute").setAttribute("aria-disabled", String(!this.#ready()));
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

/** Pauses the group, or resumes it. @param {string} id @param {any} group @param {() => void} done */
export function confirmHold(id, { paused, member_count }, done) {
  const verb = paused ? "Resume" : "Pause";
  const members = `its members (${count(member_count)} now)`;
  byId("hold-title").textContent = `${verb} the group`;
  byId("hold-group").textContent = groupName(id);
  byId("hold-effect").textContent = paused
    ? `This gives the partitions back to ${members}, who carry on from the committed offsets.`
    : `This takes the partitions away from ${members}, who keep running and read nothing until you resume. ` +
      "Consumers that assign partitions themselves are not members, and go on reading.";
  byId("hold-error").textContent = "";
  byId("hold-confirm").textContent = verb;
  byId("hold-form").onsubmit = async (event) => {
    event.preventDefault();
    try {
      const { result } = await post(groupPath(id, verb.toLowerCase()));
      byId("hold").close();
      toast(result);
    } catch (error) {
      byId("hold-error").textContent = afterAttempt(error);
    }
    done();
  };
  byId("hold").showModal();
}
