// The tab that shows who held which partition over time, as a picture or as text.
import { h, unlessShown } from "./dom.js";
import { gapNote, noEntries } from "./events.js";
import { address, dateTime, duration, plural } from "./format.js";
import { period, picture, swatch } from "./holders-picture.js";
import { Pager } from "./table.js";
import { Tenures, inOrder } from "./tenures.js";
import { TimeAxis, spellsOf } from "./time-axis.js";
import * as ui from "./widgets.js";

const ROWS_PER_PAGE = 64;
/** More would be narrower than a finger. */
const MOST_ENTRIES_SHOWN = 200;
const KEY =
  "A gap is a time when nobody held the partition, and ▼ is the end of a rebalance. " +
  "In the shaded stretches nothing happened, and they are not to scale.";

function tally(entries) {
  const rebalances = entries.filter((entry) => entry.isRebalance).length;
  return `${plural(rebalances, "rebalance")}, ${plural(entries.length - rebalances, "other change")}`;
}

const spellName = ({ from, until, entries }) =>
  `${dateTime(from)}${until > from ? `, for ${duration(until - from)}` : ""}: ${tally(entries)}`;

function newest(spells) {
  let size = 0;
  return spells.slice(spells.findLastIndex((spell) => (size += spell.entries.length) > MOST_ENTRIES_SHOWN) + 1);
}

/** Numbers them as they first appear, from the left and then from the top. */
function holdersIn(rows, tenures, axis) {
  const start = (tenure) => axis.place(tenure.from);
  const held = rows.flatMap((row) => row.tenures).filter((tenure) => tenure.holder);
  const ids = new Set(held.sort((a, b) => start(a) - start(b)).map((tenure) => tenure.holder));
  return new Map(
    [...ids].map((id, index) => {
      const { client_id, host } = tenures.member(id);
      return [id, { id, host, number: index + 1, name: client_id || id }];
    }),
  );
}

function asText(rows, holders) {
  const name = ({ holder }) => {
    const one = holders.get(holder);
    return one ? [h("bdi", {}, one.name), ` (${one.number})`] : holder === null ? "nobody" : "not recorded";
  };
  const line = (tenure) => h("div.wrap", {}, name(tenure), " ", ui.muted(period(tenure)));
  const body = rows.map((row) => h("tr", {}, h("td", {}, ui.clipped(row.name)), h("td", {}, row.tenures.map(line))));
  const head = h("tr", {}, ["Partition", "Held by"].map((title) => h("th", { scope: "col" }, title)));
  return h("div.scroller", {}, h("table", { "aria-label": "Holders" }, h("thead", {}, head), h("tbody", {}, body)));
}

/** @param {() => void} redraw */
export function holdersPanel(redraw) {
  const pager = new Pager(ROWS_PER_PAGE, redraw);
  const view = { spell: "latest", search: "", movedOnly: false, text: false, chosen: null };
  let known = { facts: "", version: 0 };

  const change = (fields) => {
    Object.assign(view, fields);
    redraw();
  };

  /** Recomputes only if the timeline or the members have changed, since each of four feeds redraws the tab. */
  function learn(timeline, group) {
    const entries = inOrder(timeline);
    const facts = JSON.stringify([entries.length, entries.at(-1), group.members, group.offsets.length]);
    if (facts === known.facts) return;
    known = { facts, version: known.version + 1, spells: spellsOf(entries), tenures: new Tenures(entries, group) };
  }

  function toolbar() {
    const option = (value, label) => h("option", { value, "data-key": value, selected: value === view.spell }, label);
    const recent = newest(known.spells);
    const spells = h(
      "select",
      { id: "spell", "aria-label": "Period", onchange: (event) => change({ spell: event.target.value }) },
      option("latest", `Latest: ${spellName(known.spells.at(-1))}`),
      recent.length > 1 && option("all", `All since ${dateTime(recent[0].from)}`),
      known.spells.toReversed().slice(1).map((spell) => option(String(spell.from), spellName(spell))),
    );
    const oninput = (event) => change({ search: event.target.value });
    const search = { type: "search", placeholder: "topic:partition", "aria-label": "Find partitions", oninput };
    const toggle = (name, label) => ui.chip(name, label, view[name], () => change({ [name]: !view[name] }));
    return h(
      "div.toolbar",
      {},
      spells,
      h("input", { id: "find-partitions", value: view.search, ...search }),
      h("div.chips", {}, toggle("movedOnly", "Only those that moved"), toggle("text", "As text")),
    );
  }

  function legend(holders) {
    const chip = (one) => {
      const on = one.id === view.chosen;
      const label = [swatch(one), h("bdi.clipped", { title: `${one.id} ${address(one.host) ?? ""}` }, one.name)];
      return ui.chip(one.id, label, on, () => change({ chosen: on ? null : one.id }));
    };
    const chips = [...holders.values()].map(chip);
    return h("div.chips.legend", { role: "group", "aria-label": "Highlight a member" }, chips);
  }

  function body() {
    const { spells, tenures } = known;
    const one = spells.find(({ from }) => String(from) === view.spell) ?? spells.at(-1);
    const axis = new TimeAxis(view.spell === "all" ? newest(spells) : [one]);
    const within = (row) => tenures.of(row).filter(({ from, until }) => until >= axis.from && from <= axis.until);
    const search = view.search.trim().toLowerCase();
    const found = tenures.partitions.filter(
      (row) => row.name.toLowerCase().includes(search) && (!view.movedOnly || within(row).length > 1),
    );
    if (!found.length) return ui.empty("No partition matches.");
    const rows = pager.slice(found).map((row) => ({ ...row, tenures: within(row) }));
    const holders = holdersIn(rows, tenures, axis);
    if (view.text) return [asText(rows, holders), pager.controls(found.length)];
    const summary =
      `${plural(holders.size, "member")} on ${plural(rows.length, "partition")}, with ` +
      `${tally(axis.spans.flatMap((span) => span.entries))}. The button “As text” lists who held what.`;
    return [
      legend(holders),
      picture({ axis, rows, holders, chosen: view.chosen, summary }),
      h("p.muted.key", {}, KEY),
      pager.controls(found.length),
    ];
  }

  return ({ timeline, description }) => {
    if (!description.value) return ui.absent(description, "There is no such group.");
    learn(timeline.value, description.value);
    if (!known.spells.length) return noEntries(timeline, description, "No partition was seen to move.");
    const version = JSON.stringify([known.version, pager.page, view]);
    return [gapNote(description), toolbar(), unlessShown("holders", version, body)];
  };
}
