// Pauses, drains and the grace time: what each asks the user, and what it sends.
import { groupPath, post, remove } from "./api.js";
import { confirm } from "./confirm.js";
import { field, input, select, show } from "./fields.js";
import { UNIT_MS, address, count, partitionNames } from "./format.js";

const DRAINS_BY = { member: "member", client_id: "client id", host: "host" };
const NOT_MEMBERS = "Consumers that assign partitions themselves are not members, and go on reading.";
const USUAL_GRACE_MS = 30_000;

/** Whether it can be paused, drained or calm. @param {any} group Its description. */
export const canBeSteered = (group) => group?.owner === "local" && !group.steering_obstacle;

/** @param {Record<string, string>} drain */
export function describeDrain(drain) {
  const [[by, value]] = Object.entries(drain);
  return `${DRAINS_BY[by]} “${value}”`;
}

/** The shell pattern that fits only this text. @param {string} text */
export const literalPattern = (text) => text.replace(/[*?[\\]/g, "\\$&");

export class Orders {
  /** @param {string} id The group's. @param {() => void} done */
  constructor(id, done) {
    Object.assign(this, { id, done });
  }

  /** Pauses the group, or resumes it. */
  pauseOrResumeGroup({ paused, partly_paused, member_count }) {
    const verb = paused ? "Resume" : "Pause";
    const members = `its members (${count(member_count)} now)`;
    const effect = paused
      ? `This gives the partitions back to ${members}, who carry on from the committed offsets.` +
        (partly_paused ? " It also ends the pauses of single partitions." : "")
      : `This takes the partitions away from ${members}, who keep running and read nothing until you resume. ` +
        NOT_MEMBERS;
    this.#ask({ title: `${verb} the group`, verb, effect, act: () => this.#post(verb.toLowerCase()) });
  }

  /** @param {{topic: string, partitions: number[]}} some */
  pause(some) {
    this.#ask({
      title: `Pause ${partitionNames(some)}`,
      verb: "Pause",
      effect: `Its owner lets go, and no member reads it until you resume. Other partitions go on. ${NOT_MEMBERS}`,
      act: () => this.#post("pause-partitions", { topics: [some] }),
    });
  }

  /** @param {{topic: string, partitions: number[] | null}} some */
  resume(some) {
    this.#ask({
      title: `Resume ${partitionNames(some)}`,
      verb: "Resume",
      effect: "Reading carries on from what is committed.",
      act: () => this.#post("resume-partitions", { topics: [some.partitions ? some : { topic: some.topic }] }),
    });
  }

  drain({ id, client_id, host }) {
    const by = select("by", { member: "This member", client_id: "By client id", host: "By host" });
    const controls = {
      member: input("member", { value: id, readonly: true }),
      client_id: input("client_id", { value: literalPattern(client_id), required: false }),
      host: input("host", { value: literalPattern(address(host)) }),
    };
    const pattern = (example) => `A shell pattern, such as ${example}. It also drains members that join later.`;
    const fields = {
      member: field("Member id", controls.member, "A restart ends the drain, unless the member is static."),
      client_id: field("Client id", controls.client_id, pattern("blue-*")),
      host: field("Host", controls.host, pattern("10.0.3.*")),
    };
    by.onchange = () => Object.entries(fields).forEach(([name, one]) => show(one, name === by.value));
    by.onchange();
    this.#ask({
      title: "Drain members",
      verb: "Drain",
      effect: "A drained member keeps running, and its partitions go to the others. That takes one rebalance.",
      fields: [field("Which", by), ...Object.values(fields)],
      forced: "Drain them all the same.",
      act: (force) => this.#post("drain", { [by.value]: controls[by.value].value, force }),
    });
  }

  /** @param {Record<string, string>} drain */
  undrain(drain) {
    this.#ask({
      title: "End the drain",
      verb: "Undrain",
      effect: `All members that fit ${describeDrain(drain)} get partitions again, unless another drain fits them too.`,
      act: () => this.#post("undrain", drain),
    });
  }

  /** @param {number} [graceMs] */
  setCalm(graceMs) {
    const value = (graceMs || USUAL_GRACE_MS) / UNIT_MS.s;
    const grace = input("grace", { type: "number", min: 0, max: 3600, step: "any", value });
    const act = () => {
      const calm_ms = Math.round(grace.valueAsNumber * UNIT_MS.s);
      if (calm_ms > 0 && calm_ms < UNIT_MS.s) throw new Error("The grace time must be at least 1 second, or 0.");
      return post("v1/policies", { pattern: this.id, calm_ms });
    };
    this.#ask({
      title: "Calm deploys",
      verb: "Set",
      effect:
        "A member that leaves keeps its seat for the grace time, and a newcomer takes it without a rebalance. " +
        "Nobody reads the partitions of an empty seat.",
      fields: [field("Grace time in seconds", grace, "For this group alone. 0 turns it off.")],
      act,
    });
  }

  removePolicy() {
    this.#ask({
      title: "Remove the group's own policy",
      verb: "Remove",
      effect: "Its deploys then stay calm only if the pattern of another policy fits it.",
      act: () => remove(`v1/policies?pattern=${encodeURIComponent(this.id)}`),
    });
  }

  /** @param {import("./confirm.js").Question} question */
  #ask(question) {
    confirm(this.id, question, this.done);
  }

  #post(verb, content) {
    return post(groupPath(this.id, verb), content);
  }
}
