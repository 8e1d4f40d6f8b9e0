// The card that says what steers a group: its policy, pauses, drains and empty seats.
import { h } from "./dom.js";
import { dateTime, duration, partitionNames, plural } from "./format.js";
import { canBeSteered, describeDrain, literalPattern } from "./orders.js";
import { Pager } from "./table.js";
import { muted, rowButton, sentence } from "./widgets.js";

const FACTS_PER_PAGE = 10;

const fact = (key, label, text, ...buttons) =>
  h("div", { "data-key": `${label} ${key}` }, h("dt", {}, label), h("dd.line", {}, h("span", {}, text), buttons));

const byPolicy = (pattern) => muted(" by policy ", h("code", {}, h("bdi", {}, pattern)));

/** Each by its name in a policy: its label, and what its values mean. */
const GUARD_RAILS = {
  new_partitions: ["New partitions", { earliest: "Read from their beginning" }],
  start: ["Without an offset", { earliest: "Starts at the earliest record", latest: "Starts at the end" }],
  foreign_commits: ["Foreign commits", { record: "Stored, and listed in the history", ignore: "Ignored" }],
};

/** An upstream group gets the adoption notice instead. */
function obstacle({ owner, steering_obstacle }) {
  const text = `This group cannot be paused, drained or calm, since ${steering_obstacle}.`;
  return owner === "local" && steering_obstacle && fact("", "Steering", muted(text));
}

function calm(group, orders) {
  const { calm_ms, calm_pattern, ...others } = group.policy ?? {};
  if (calm_ms == null && !canBeSteered(group)) return null;
  // As a pattern, an id with wildcards would fit other groups too.
  const canSet = canBeSteered(group) && group.group !== "" && literalPattern(group.group) === group.group;
  // Removing a policy removes its other settings too.
  const hasMore = Object.entries(others).some(([name, value]) => name.endsWith("_pattern") && value === group.group);
  const canRemove = calm_pattern === group.group && !hasMore;
  const grace = calm_ms ? `${duration(calm_ms)} of grace${canBeSteered(group) ? "" : ", without effect,"}` : "Off";
  return fact(
    "",
    "Calm deploys",
    [grace, calm_ms != null && byPolicy(calm_pattern)],
    canSet && rowButton("calm", "Set…", "the grace time", () => orders.setCalm(calm_ms), "administers"),
    canRemove && rowButton("remove", "Remove…", "the policy", () => orders.removePolicy(), "administers"),
  );
}

function retention({ retention_ms, retention_pattern } = {}) {
  const time = retention_ms == null ? "For ever" : duration(Number(retention_ms));
  return retention_pattern != null && fact("", "Retention", [time, byPolicy(retention_pattern)]);
}

function guardRails(policy = {}) {
  return Object.entries(GUARD_RAILS).map(([name, [label, meanings]]) => {
    const value = policy[name];
    if (value == null) return null;
    const text = typeof value === "string" ? (meanings[value] ?? sentence(value)) : `Starts at ${dateTime(value)}`;
    return fact("", label, [text, byPolicy(policy[`${name}_pattern`])]);
  });
}

function pauses(group, orders) {
  return (group.paused_partitions ?? []).map((some) => {
    const names = partitionNames(some);
    const button = !group.paused && rowButton("resume", "Resume…", names, () => orders.resume(some));
    return fact(some.topic, "Paused", names, button);
  });
}

function drains(group, orders) {
  const fitting = Map.groupBy(group.members, ({ drained }) => drained && describeDrain(drained));
  return (group.drains ?? []).map((drain) => {
    const name = describeDrain(drain);
    const size = fitting.get(name)?.length;
    const text = [h("bdi", {}, name), muted(` drains ${size ? plural(size, "member") : "no member"} now`)];
    return fact(name, "Drain", text, rowButton("undrain", "Undrain…", name, () => orders.undrain(drain)));
  });
}

function emptySeat({ client_id, assignment, remaining_ms }) {
  return fact(client_id, "Empty seat", [
    assignment.map(partitionNames).join("; ") || "No partitions",
    muted(" left by ", h("bdi", {}, client_id), `. A rebalance in ${duration(remaining_ms)}, unless it is taken.`),
  ]);
}

/** Gives a function from the group's description to the card, if any. @param {import("./orders.js").Orders} orders */
export function steeringCard(/** @type {() => void} */ redraw, orders) {
  const pager = new Pager(FACTS_PER_PAGE, redraw);
  return (group) => {
    const facts = [
      obstacle(group),
      calm(group, orders),
      retention(group.policy),
      ...guardRails(group.policy),
      ...pauses(group, orders),
      ...drains(group, orders),
      ...(group.empty_seats ?? []).map(emptySeat),
    ].filter(Boolean);
    return facts.length > 0 && [h("dl.facts", {}, pager.slice(facts)), pager.controls(facts.length)];
  };
}
