// The card that says what steers a group: its policy, pauses, drains and empty seats.
import { h } from "./dom.js";
import { duration, partitionNames, plural } from "./format.js";
import { describeDrain, literalPattern, takesOrders } from "./orders.js";
import { Pager } from "./table.js";
import { muted, rowButton } from "./widgets.js";

const FACTS_PER_PAGE = 10;

const fact = (key, label, text, ...buttons) =>
  h("div", { "data-key": `${label} ${key}` }, h("dt", {}, label), h("dd.line", {}, h("span", {}, text), buttons));

const byPolicy = (pattern) => muted(" by policy ", h("code", {}, h("bdi", {}, pattern)));

function obstacle({ owner, steering_obstacle }) {
  const text =
    owner === "local"
      ? steering_obstacle && `This group cannot be paused, drained or calm, since ${steering_obstacle}.`
      : "The cluster coordinates this group. Adopt it to pause, drain or skip, and for calm deploys.";
  return text && fact("", "Steering", muted(text));
}

function calm(group, orders) {
  const { calm_ms, calm_pattern, retention_pattern } = group.policy ?? {};
  if (calm_ms == null && !takesOrders(group)) return null;
  // As a pattern, an id with wildcards would fit other groups too.
  const canSet = takesOrders(group) && group.group !== "" && literalPattern(group.group) === group.group;
  // Removing a policy removes its retention too.
  const canRemove = calm_pattern === group.group && retention_pattern !== group.group;
  const grace = calm_ms ? `${duration(calm_ms)} of grace${takesOrders(group) ? "" : ", without effect,"}` : "Off";
  return fact(
    "",
    "Calm deploys",
    [grace, calm_ms != null && byPolicy(calm_pattern)],
    canSet && rowButton("calm", "Set…", "the grace time", () => orders.setCalm(calm_ms)),
    canRemove && rowButton("remove", "Remove…", "the policy", () => orders.removePolicy()),
  );
}

function retention({ retention_ms, retention_pattern } = {}) {
  const time = retention_ms == null ? "For ever" : duration(Number(retention_ms));
  return retention_pattern != null && fact("", "Retention", [time, byPolicy(retention_pattern)]);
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

/** Gives a function from the group's description to the card. @param {import("./orders.js").Orders} orders */
export function steeringCard(/** @type {() => void} */ redraw, orders) {
  const pager = new Pager(FACTS_PER_PAGE, redraw);
  return (group) => {
    const facts = [
      obstacle(group),
      calm(group, orders),
      retention(group.policy),
      ...pauses(group, orders),
      ...drains(group, orders),
      ...(group.empty_seats ?? []).map(emptySeat),
    ].filter(Boolean);
    return [h("dl.facts", {}, pager.slice(facts)), pager.controls(facts.length)];
  };
}
