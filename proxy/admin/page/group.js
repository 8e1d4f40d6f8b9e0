// One group.
import { adoptionNotice, resetObstacle } from "./adoption.js";
import { Feed, groupPath, request } from "./api.js";
import { proposeChange } from "./dialogs.js";
import { byId, h, update } from "./dom.js";
import { UNKNOWN, count, dateTime, plural } from "./format.js";
import { resetForm, restoreForm, undoForm } from "./forms.js";
import { historyPanel } from "./history.js";
import { holdersPanel } from "./holders.js";
import { LagChart } from "./lag-chart.js";
import { Orders, canBeSteered } from "./orders.js";
import { differencesTable, membersPanel, partitionsPanel } from "./panels.js";
import { skipForm } from "./skip.js";
import { steeringCard } from "./steering.js";
import { timelinePanel } from "./timeline.js";
import * as ui from "./widgets.js";

const TABS = {
  partitions: "Partitions",
  members: "Members",
  holders: "Who held what",
  timeline: "Timeline",
  history: "History",
};
const HOW_TO_END_A_CONFLICT = "“dogear groups adopt” or “release” ends it, and --keep dogear|cluster chooses the side.";
const chart = new LagChart();

export class GroupView {
  /** @type {string | null} */
  #tab = null;
  #feeds;
  #panels;
  #orders;
  #steering;
  #differences = differencesTable(() => this.draw());

  /** @param {string} id */
  constructor(id) {
    this.id = id;
    const draw = () => this.draw();
    const historyPath = (samples) => groupPath(id, "history", `samples=${samples}`);
    this.#feeds = {
      lag: new Feed(groupPath(id, "lag"), draw),
      description: new Feed(groupPath(id), draw),
      timeline: new Feed(groupPath(id, "timeline"), draw),
      history: new Feed(historyPath(false), draw),
    };
    const orders = (this.#orders = new Orders(id, this.#refresh));
    this.#steering = steeringCard(draw, orders);
    this.#panels = {
      partitions: partitionsPanel(draw, {
        pause: ({ topic, partition }) => orders.pause({ topic, partitions: [partition] }),
        resume: ({ topic, partition }) => orders.resume({ topic, partitions: [partition] }),
        skip: (partition) => this.#skip(partition),
        reset: (partition) => this.#reset(partition),
      }),
      members: membersPanel(draw, orders),
      holders: holdersPanel(draw),
      timeline: timelinePanel(draw),
      history: historyPanel(draw, {
        undo: () => this.#undo(),
        restore: (ms) => this.#restore(ms),
        showSamples: (on) => {
          Object.assign(this.#feeds.history, { path: historyPath(on), intervalMs: on ? 15_000 : 2000 }).refresh();
          draw();
        },
      }),
    };
  }

  /** @param {string | null} tab */
  open(tab) {
    this.#tab = Object.hasOwn(TABS, tab) ? tab : null;
    document.title = `${ui.groupName(this.id)} · dogear`;
    byId("group-title").textContent = ui.groupName(this.id);
    byId("panel").replaceChildren();
    byId("group").hidden = false;
    this.draw();
    this.#refresh();
    scrollTo(0, 0);
    byId("group-title").focus({ preventScroll: true });
  }

  close() {
    for (const feed of Object.values(this.#feeds)) feed.stop();
    byId("group").hidden = true;
  }

  draw() {
    const { lag, description, history } = this.#feeds;
    const gone = description.error?.status === 404;
    // The description is current, while the lag is from the last round.
    const group = gone ? {} : { ...lag.value, ...description.value };
    const focused = document.activeElement;
    this.#drawHeading(group, gone, history.value);
    this.#drawNotices(group, gone, history.value);
    byId("differences").hidden = !group.differences?.length;
    update(byId("differences"), group.differences?.length > 0 && this.#differences.render(group.differences));
    const steering = description.value && this.#steering(description.value);
    byId("steering").hidden = !steering;
    update(byId("steering"), steering);
    byId("overview").hidden = gone;
    if (!gone) {
      this.#drawFigures(group);
      chart.draw(group.series ?? []);
    }
    this.#drawTabs(group, this.#tab ?? (gone ? "history" : "partitions"));
    // A button goes away with the drain or the pause that it has ended, and with an adoption.
    if (!focused.isConnected) byId("group-title").focus({ preventScroll: true });
  }

  #refresh = () => {
    if (!byId("group").hidden) for (const feed of Object.values(this.#feeds)) feed.refresh();
  };

  #drawHeading(group, gone, history) {
    update(
      byId("group-badges"),
      group.status && ui.statusBadge(group.status),
      group.paused && ui.badge("paused", "info"),
      !group.paused && group.partly_paused && ui.badge("partly paused", "info"),
      group.owner === "upstream" && ui.badge("upstream", "plain", "The cluster coordinates this group"),
    );
    const action = (id, label, onclick, obstacle, key) => {
      const attributes = { id, type: "button", "aria-disabled": String(Boolean(obstacle)), "aria-keyshortcuts": key };
      const explain = () => ui.toast(obstacle);
      const name = id === "export" ? "button" : id === "reset" ? "button.primary.operates" : "button.operates";
      return h(name, { ...attributes, title: obstacle, onclick: obstacle ? explain : onclick }, label);
    };
    const missing = !group.owner && (gone ? "There is no such group." : "The group has not loaded.");
    const described = this.#feeds.description.value;
    const canPause = group.paused || canBeSteered(described);
    const unrecorded = group.owner === "upstream" && "No history is recorded while the cluster coordinates the group.";
    const noHistory = history?.since_ms == null && (unrecorded || "There is no history yet.");
    const noUndo = history?.undoable == null && (unrecorded || "There is nothing to undo.");
    const pauseOrResume = () => this.#orders.pauseOrResumeGroup(group);
    update(
      byId("group-actions"),
      action("export", "Export CSV", () => this.#export(), missing),
      canPause && action("pause", group.paused ? "Resume…" : "Pause…", pauseOrResume, false, "p"),
      action("restore", "Restore…", () => this.#restore(), noHistory),
      action("undo", "Undo…", () => this.#undo(), noUndo, "u"),
      action("reset", "Reset offsets…", () => this.#reset(), (!gone && missing) || resetObstacle(described), "r"),
    );
  }

  #drawNotices(group, gone, history) {
    const failures = Object.values(this.#feeds)
      .map((feed) => feed.error)
      .filter((error) => error && ![0, 404, 409].includes(error.status));
    const remembered = history?.since_ms != null || history?.entries.length > 0;
    const absence = remembered
      ? "This group no longer exists. Its history is kept, and Undo or Restore brings its offsets back."
      : "There is no such group.";
    update(
      byId("group-notices"),
      gone && ui.notice("warn", absence),
      adoptionNotice(this.id, this.#feeds.description.value, this.#refresh),
      [...new Set(failures.map((error) => error.message))].map((message) => ui.notice("bad", message)),
      group.conflict && ui.notice("bad", `Conflict: ${group.conflict}. ${HOW_TO_END_A_CONFLICT}`),
      group.mirror_error && ui.notice("warn", `The mirror is failing: ${group.mirror_error}`),
      group.error && ui.notice("warn", `Lag may be missing or out of date: ${group.error}`),
      group.warnings?.map((warning) => ui.notice("warn", warning.text)),
      group.paused && ui.notice("info", "This group is paused: its members get no partitions until it is resumed."),
    );
  }

  #drawFigures(group) {
    const expiry = group.expires_ms != null && `offsets expire ${dateTime(group.expires_ms).slice(0, 16)}`;
    const deletion = group.retention_left_ms != null && `deleted in ${ui.retentionLeft(group)}`;
    update(
      byId("group-figures"),
      ui.figure("Lag", count(group.lag), "records"),
      ui.figure("Oldest unread", ui.oldestUnread(group), deletion),
      ui.figure("Catches up in", ui.catchUp(group)),
      ui.figure("Members", count(group.member_count), [group.type, group.protocol].filter(Boolean).join(" · ")),
      ui.figure("State", group.state ?? UNKNOWN, expiry || (group.topics && plural(group.topics.length, "topic"))),
    );
  }

  #drawTabs(group, current) {
    const names = Object.keys(TABS);
    const { rebalances = [], changes = [] } = this.#feeds.timeline.value ?? {};
    const sizes = {
      partitions: group.partitions?.length,
      members: group.members?.length,
      timeline: rebalances.length + changes.length,
      history: this.#feeds.history.value?.entries.length,
    };
    const onkeydown = (event) => {
      const at = names.indexOf(current);
      const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % names.length, Home: 0, End: -1 }[event.key];
      if (to === undefined || event.altKey) return;
      event.preventDefault();
      this.#choose(names.at(to));
    };
    const tab = (name) => {
      const on = name === current;
      const aria = { role: "tab", "aria-selected": String(on), "aria-controls": "panel", tabindex: on ? 0 : -1 };
      const attributes = { id: `tab-${name}`, type: "button", ...aria, onkeydown, onclick: () => this.#choose(name) };
      return h("button", attributes, TABS[name], " ", sizes[name] > 0 && ui.badge(count(sizes[name])));
    };
    update(byId("tabs"), names.map(tab));
    byId("panel").setAttribute("aria-labelledby", `tab-${current}`);
    update(byId("panel"), h("div", { "data-key": current }, this.#panels[current](this.#feeds)));
  }

  #choose(tab) {
    this.#tab = tab;
    history.replaceState(null, "", `#${new URLSearchParams({ group: this.id, tab })}`);
    this.draw();
    byId(`tab-${tab}`).focus();
  }

  #reset(only) {
    proposeChange(this.id, resetForm(this.id, this.#feeds.lag.value?.topics ?? [], only), this.#refresh);
  }

  #skip(partition) {
    const form = skipForm(this.id, partition, () => this.#undo());
    proposeChange(this.id, form, this.#refresh);
  }

  #undo() {
    proposeChange(this.id, undoForm(this.id), this.#refresh);
  }

  #restore(ms) {
    proposeChange(this.id, restoreForm(this.id, this.#feeds.history.value?.since_ms, ms), this.#refresh);
  }

  async #export() {
    try {
      const href = URL.createObjectURL(await request(groupPath(this.id, "offsets", "format=csv")));
      h("a", { href, download: `offsets-${this.id.replace(/[^\w.-]+/g, "_").slice(0, 100)}.csv` }).click();
      URL.revokeObjectURL(href);
    } catch (error) {
      ui.toast(`The export failed: ${error.message}`);
    }
  }
}
