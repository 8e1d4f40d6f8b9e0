// Chooses the view by the address, and runs what all views share: the server's health, the theme and the keys.
import { Feed } from "./api.js";
import { AuditView } from "./audit.js";
import { byId, h, update } from "./dom.js";
import { ignoreDoubleClicks } from "./double-clicks.js";
import { GroupView } from "./group.js";
import { ListView } from "./list.js";
import { notice } from "./widgets.js";

const list = new ListView();
const audit = new AuditView();
/** @type {GroupView | null} */
let group = null;

function route() {
  const address = new URLSearchParams(location.hash.slice(1));
  const previous = group;
  for (const id of ["change", "hold"]) byId(id).close();
  (previous ?? list).close();
  audit.close();
  group = address.has("group") ? new GroupView(address.get("group")) : null;
  byId("back").href = list.address();
  if (group) group.open(address.get("tab"));
  else if (address.has("audit")) audit.open();
  else list.open(address, previous?.id ?? null);
}

function showList() {
  if (!byId("list").hidden) return;
  history.pushState(null, "", list.address());
  route();
}

const health = new Feed("v1/status", () => {
  const { log, mirror } = health.value ?? {};
  const offline = health.error?.status === 0;
  const state = offline ? "Offline" : health.error ? "Failing" : "Live";
  update(byId("connection"), h(health.error ? "span.bad" : "span.ok", {}, state));
  update(
    byId("server-notices"),
    health.error && notice("bad", health.error.message + (offline ? " This page may be out of date." : "")),
    log?.error && notice("bad", `The offsets log is ${log.health}: ${log.error}`),
    log?.compaction_error && notice("warn", `Compaction failed: ${log.compaction_error}`),
    mirror?.error && notice("warn", `The mirror is failing: ${mirror.error}`),
  );
});

function showUser() {
  const { user, role } = me.value ?? {};
  if (role) document.documentElement.dataset.role = role;
  update(byId("user"), user && [h("bdi", {}, user), `, ${role}`]);
}

const me = new Feed("v1/me", showUser, 30_000);

const otherTheme = () => (document.documentElement.dataset.theme === "dark" ? "light" : "dark");

function labelThemeButton() {
  byId("theme").textContent = otherTheme() === "dark" ? "Dark theme" : "Light theme";
}

function switchTheme() {
  localStorage.setItem("dogear-theme", otherTheme());
  document.documentElement.dataset.theme = otherTheme();
  labelThemeButton();
  group?.draw();
}

function press(id) {
  if (!group || !byId(id)?.offsetParent) return;
  byId(id).focus(); // The dialog gives the focus back to it.
  byId(id).click();
}

const KEYS = {
  "/": () => {
    showList();
    byId("search").focus();
    byId("search").select();
  },
  "?": () => byId("keys").showModal(),
  Escape: showList,
  r: () => press("reset"),
  u: () => press("undo"),
  p: () => press("pause"),
};

addEventListener("keydown", (event) => {
  const taken = event.target.matches("input, select") || document.querySelector("dialog[open]");
  if (taken || event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
addEventListener("hashchange", route);
for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();
byId("show-keys").onclick = KEYS["?"];
byId("theme").onclick = switchTheme;

ignoreDoubleClicks();
labelThemeButton();
health.refresh();
me.refresh();
route();
