// The list of all groups.
import { Feed } from "./api.js";
import { byId, h, update } from "./dom.js";
import { UNKNOWN, count, duration, plural } from "./format.js";
import { Table } from "./table.js";
import * as ui from "./widgets.js";

const needsAttention = (group) => group.status !== "OK" || group.warnings.length > 0 || Boolean(group.conflict);

const FILTERS = {
  All: () => true,
  "Needs attention": needsAttention,
  ...Object.fromEntries(Object.keys(ui.STATUSES).map((status) => [status, (group) => group.status === status])),
  Paused: (group) => group.paused || group.paused_partitions > 0,
  Upstream: (group) => group.owner === "upstream",
};

const WARNINGS = {
  expiring: "expiring",
  near_log_start: "near log start",
  behind_log_start: "behind log start",
  near_retention: "near retention",
  past_log_end: "past log end",
  no_commit: "no commit yet",
  skipped_records: "skipped records",
  maybe_skipped_records: "may have skipped records",
};

const isLoading = (answer) => Boolean(answer?.error?.startsWith("groups are still loading"));

function nameCell({ group, paused, paused_partitions, conflict, warnings }) {
  const kinds = new Map(warnings.map(({ kind, text }) => [kind, text]));
  return h(
    "div.badges",
    {},
    h("a.clipped.name", { href: `#${new URLSearchParams({ group })}`, title: group }, ui.groupName(group)),
    paused && ui.badge("paused", "info"),
    !paused && paused_partitions > 0 && ui.badge("partly paused", "info", plural(paused_partitions, "partition")),
    conflict && ui.badge("conflict", "bad", conflict),
    [...kinds].map(([kind, text]) => ui.badge(WARNINGS[kind] ?? kind, "warn", text)),
  );
}

function topicsCell({ topics }) {
  const more = topics.length > 1 && h("span.muted", { title: topics.join("\n") }, `+${topics.length - 1}`);
  return h("div.badges", {}, ui.clipped(topics[0]), more);
}

export class ListView {
  #feed = new Feed("v1/lag", () => this.#draw());
  #filter = "All";
  #greatestLag = 0;
  #table = new Table({
    name: "Groups",
    key: (row) => row.group,
    redraw: () => this.#draw(),
    sortBy: "Lag",
    columns: [
      { title: "Group", span: 3, sort: (row) => row.group.toLowerCase(), cell: nameCell },
      ui.STATUS_COLUMN,
      ...ui.lagColumns(() => this.#greatestLag),
      { title: "Members", numeric: true, sort: (row) => row.member_count, cell: (row) => count(row.member_count) },
      { title: "State", sort: (row) => row.state, cell: (row) => row.state },
      { title: "Topics", sort: (row) => row.topics[0], cell: topicsCell },
      { title: "Owner", sort: (row) => row.owner, cell: (row) => ui.muted(row.owner) },
    ],
  });

  constructor() {
    byId("search").oninput = () => this.#narrow(this.#filter);
    byId("list").onkeydown = (event) => this.#navigate(event);
  }

  /** It holds the search and the filter, so that they outlast a reload and can be shared. */
  address() {
    const [search, filter] = [byId("search").value, this.#filter];
    return `#${new URLSearchParams({ ...(search && { search }), ...(filter !== "All" && { filter }) })}`;
  }

  /** @param {URLSearchParams} address @param {string | null} cameFrom The group whose link gets the focus back. */
  open(address, cameFrom) {
    const before = this.address();
    byId("search").value = address.get("search") ?? "";
    this.#filter = Object.hasOwn(FILTERS, address.get("filter")) ? address.get("filter") : "All";
    if (this.address() !== before) this.#table.rewind();
    document.title = "Consumer groups · dogear";
    byId("list").hidden = false;
    this.#draw();
    this.#feed.refresh();
    if (cameFrom !== null) (this.#links().find((link) => link.title === cameFrom) ?? byId("list-title")).focus();
  }

  close() {
    this.#feed.stop();
    byId("list").hidden = true;
  }

  #links() {
    return [...byId("groups").querySelectorAll("a.name")];
  }

  #navigate(event) {
    const stops = [byId("search"), ...this.#links()];
    const at = stops.indexOf(event.target);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (at < 0) return;
    if (step) stops[at + step]?.focus();
    else if (event.key === "Enter" && at === 0) stops[1]?.click();
    else return;
    event.preventDefault();
  }

  #narrow(filter) {
    this.#filter = filter;
    this.#table.rewind();
    this.#draw();
    history.replaceState(null, "", this.address());
  }

  #draw() {
    const { value, error } = this.#feed;
    const groups = value?.groups ?? [];
    update(
      byId("list-notices"),
      error?.status > 0 && ui.notice("bad", error.message),
      isLoading(value)
        ? ui.notice("info", `${value.error}. Some may be missing here.`)
        : value?.error && ui.notice("warn", `Lag may be missing or out of date: ${value.error}`),
    );
    this.#drawFigures(groups);

    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = groups.filter(({ group, topics }) =>
      words.every((word) => [group, ...topics].some((name) => name.toLowerCase().includes(word))),
    );
    this.#drawFilters(found);

    const rows = found.filter(FILTERS[this.#filter]);
    this.#greatestLag = ui.greatest(rows, "lag");
    update(byId("groups"), rows.length ? this.#table.render(rows) : ui.empty(this.#whyEmpty()));
  }

  #whyEmpty() {
    const { value, error } = this.#feed;
    if (isLoading(value) || (!value && !error)) return "Loading…";
    if (value?.groups.length) return "No group matches.";
    if (!value || value.error) return "The groups could not be loaded.";
    return "There are no groups yet. Point a consumer's bootstrap.servers at dogear.";
  }

  #drawFigures(groups) {
    const { value } = this.#feed;
    const known = (text) => (groups.length || (value && !value.error) ? text : UNKNOWN);
    const sum = (field) => groups.reduce((total, group) => total + Number(group[field] ?? 0), 0);
    const oldest = ui.greatest(groups, "age_ms");
    update(
      byId("list-figures"),
      ui.figure("Groups", known(count(groups.length)), known(plural(sum("member_count"), "member"))),
      ui.figure("Need attention", known(count(groups.filter(needsAttention).length))),
      ui.figure("Total lag", known(count(sum("lag"))), "records"),
      ui.figure("Oldest unread record", oldest ? duration(oldest) : UNKNOWN),
    );
  }

  #drawFilters(groups) {
    const chips = Object.entries(FILTERS).map(([name, test]) => {
      const size = groups.filter(test).length;
      const on = name === this.#filter;
      return (size > 0 || on) && ui.chip(name, [name, " ", ui.muted(count(size))], on, () => this.#narrow(name));
    });
    update(byId("filters"), chips);
  }
}
