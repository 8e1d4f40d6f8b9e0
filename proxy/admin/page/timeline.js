// The tab that lists a group's rebalances, and the changes that took none.
import { PARTITION_COLUMNS } from "./columns.js";
import { h } from "./dom.js";
import { ENTRIES_PER_PAGE, event, foldedTables, gapNote, newestFirst, noEntries } from "./events.js";
import { count, duration, plural } from "./format.js";
import { Pager } from "./table.js";
import { inOrder } from "./tenures.js";
import * as ui from "./widgets.js";

const GENERATION = /^rebalancing (?:after generation|in epoch) \d+: /;
const MEMBER_BY_ID = /^(removed )?member "(?:[^"\\]|\\.)*"(?:\.{3})?/;

/** A cause is a line of the log, which names a member by a made-up id. People know the client's id. */
function headline({ cause, member }) {
  const what = cause.replace(GENERATION, "");
  const [named, verb] = what.match(MEMBER_BY_ID) ?? [];
  if (!named || !member?.client_id) return what;
  return [verb, "client “", h("bdi", {}, member.client_id), "”", what.slice(named.length)];
}

/** @param {() => void} redraw */
export function timelinePanel(redraw) {
  const pager = new Pager(ENTRIES_PER_PAGE, redraw);
  const folded = foldedTables("Moves at", redraw);
  let members = new Map();
  const holder = (title, field) => ({
    title,
    sort: (row) => row[field],
    cell: (row) => (members.has(row[field]) ? ui.who(members.get(row[field])) : ui.clipped(row[field])),
  });
  const columns = [...PARTITION_COLUMNS, holder("From", "from"), holder("To", "to")];

  function show(entry) {
    const { key, isRebalance, began_ms, duration_ms, finished, member, waited_for, moved, moved_count } = entry;
    const listed = moved.length < moved_count ? ` (${count(moved.length)} listed)` : "";
    const [kind, tone] = isRebalance ? ["Rebalance", finished ? "info" : "warn"] : ["No rebalance", "plain"];
    const outcome = finished
      ? `Took ${duration(duration_ms)}, and ended with ${plural(entry.members, "member")}.`
      : `Unfinished after ${duration(duration_ms)}.`;
    return event(
      key,
      isRebalance ? tone : `${tone}.hollow`,
      began_ms,
      h("div.line", {}, ui.badge(kind, tone), member && ui.who(member)),
      h("strong.cause", { title: entry.cause }, headline(entry)),
      isRebalance && h("div.muted", {}, outcome),
      waited_for.length > 0 && h("div", {}, ui.muted("Waited for "), ui.whoAll(waited_for)),
      folded(key, `${plural(moved_count, "partition")} moved${listed}`, columns, moved),
    );
  }

  return ({ timeline, description }) => {
    const entries = inOrder(timeline.value);
    if (!entries.length) return noEntries(timeline, description, "No rebalances were seen.");
    const named = [...entries.flatMap((one) => [one.member, ...one.waited_for]), ...(description.value?.members ?? [])];
    members = new Map(named.filter(Boolean).map((one) => [one.id, one]));
    return [gapNote(description), newestFirst(pager, entries, show)];
  };
}
