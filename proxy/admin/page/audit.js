// The list of who has done what, in all groups.
import { Feed } from "./api.js";
import { byId, h, update } from "./dom.js";
import { UNKNOWN } from "./format.js";
import { Table } from "./table.js";
import * as ui from "./widgets.js";

const VIA = { token: "token", sso: "single sign-on", sasl: "SASL login", certificate: "certificate" };

function who({ user, via, claimed }) {
  return [
    via && h("div", {}, h("bdi", {}, user), " ", ui.badge(VIA[via] ?? via, "ok", "Verified")),
    claimed && h("div.muted", {}, h("bdi", {}, claimed), " ", ui.badge("only claimed", "plain", "Anybody could give it")),
    !via && !claimed && ui.muted(UNKNOWN),
  ];
}

function groupCell({ group }) {
  if (group == null) return ui.muted(UNKNOWN);
  return h("a.clipped", { href: `#${new URLSearchParams({ group })}`, title: group }, ui.groupName(group));
}

export class AuditView {
  #feed = new Feed("v1/audit", () => this.#draw(), 5000);
  #table = new Table({
    name: "Audit",
    key: (row) => row.key,
    redraw: () => this.#draw(),
    sortBy: "Time",
    columns: [
      { title: "Time", worstFirst: true, sort: (row) => row.time_ms, cell: (row) => ui.time(row.time_ms) },
      { title: "Action", sort: (row) => row.action, cell: (row) => ui.badge(row.action, "info") },
      { title: "Group", sort: (row) => row.group, cell: groupCell },
      { title: "Who", span: 2, sort: (row) => row.user, cell: who },
      { title: "Host", sort: (row) => row.host, cell: (row) => row.host },
      { title: "Detail", span: 3, cell: (row) => h("div.bytes", {}, h("bdi", {}, row.detail)) },
    ],
  });

  open() {
    document.title = "Audit · dogear";
    byId("audit").hidden = false;
    this.#draw();
    this.#feed.refresh();
  }

  close() {
    this.#feed.stop();
    byId("audit").hidden = true;
  }

  #draw() {
    const { entries = [], left_out } = this.#feed.value ?? {};
    const rows = entries.map((row, index) => ({ ...row, key: String(left_out + index) }));
    update(
      byId("audit-entries"),
      rows.length ? this.#table.render(rows) : ui.absent(this.#feed, "Nothing has been changed."),
      left_out > 0 && h("p.toolbar.muted", {}, "For older entries, use “dogear audit --limit”."),
    );
  }
}
