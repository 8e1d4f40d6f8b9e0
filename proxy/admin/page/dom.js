// Building and updating elements. Strings only ever become text nodes or attribute values, never markup.

/** @typedef {Node | string | number | false | null | undefined | Content[]} Content */

const HANDLERS = ["onclick", "onchange", "oninput", "onkeydown"];
const SVG_TAGS = new Set(["svg", "g", "rect", "line", "text", "title"]);

/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

/** @param {Content[]} content */
function nodes(content) {
  return content
    .flat(Infinity)
    .filter((one) => one != null && one !== false && one !== "")
    .map((one) => (one instanceof Node ? one : document.createTextNode(String(one))));
}

/**
 * Makes an element. An attribute that is null or false is left out. `data-key` identifies it to `update`.
 * @param {string} name A tag and its classes, as in "span.badge.ok".
 * @param {Record<string, any>} [attributes]
 * @param {Content[]} content
 * @returns {any}
 */
export function h(name, attributes = {}, ...content) {
  const [tag, ...classes] = name.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [key, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(key)) element[key] = value;
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  for (const node of nodes(content)) element.append(node);
  return element;
}

/**
 * For content that is costly to build: `update` leaves it alone for as long as the version is the same.
 * @param {string} id @param {string} version @param {() => Content} build
 */
export function unlessShown(id, version, build) {
  return h("div", { id, "data-version": version }, byId(id)?.dataset.version !== version && build());
}

/** The nodes where the user's selection begins and ends. */
function selectionEnds() {
  const selection = getSelection();
  return selection?.type === "Range" ? [selection.anchorNode, selection.focusNode] : [];
}

/** Whether the keyboard's focus or an end of the selection is in the element. @param {Element} element */
export function inUse(element) {
  return element.matches(":has(:focus-visible)") || selectionEnds().some((end) => element.contains(end));
}

/**
 * Makes `parent` show `content` by changing only what differs, so that focus, scroll and selection survive.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function update(parent, ...content) {
  const selected = selectionEnds();
  reconcile(parent, nodes(content), { selected, anchor: selected[0] ?? document.activeElement });
}

function reconcile(parent, fresh, user) {
  const spare = byIdentity(parent.childNodes);
  const wanted = [...byIdentity(fresh)].map(([identity, node]) => {
    const old = spare.get(identity);
    spare.delete(identity);
    return old ? patch(old, node, user) : node;
  });
  for (const node of spare.values()) node.remove();

  // Moving a node would blur it, so the others move around the one in use.
  let cursor = parent.firstChild;
  for (const node of wanted) {
    if (node === cursor || node.contains(user.anchor)) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

/** Names each node by its tag, its key, and how many like it came before. */
function byIdentity(siblings) {
  const seen = new Map();
  const named = new Map();
  for (const node of siblings) {
    const kind = `${node.nodeName} ${node.dataset?.key ?? node.id ?? ""}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    named.set(`${seen.get(kind)} ${kind}`, node);
  }
  return named;
}

function patch(old, fresh, user) {
  if (old instanceof Text) {
    // A figure holds still while it is selected, so that it can be copied.
    if (old.data !== fresh.data && !user.selected.includes(old)) old.data = fresh.data;
    return old;
  }
  if (fresh.dataset.version && fresh.dataset.version === old.dataset.version) return old;
  for (const name of old.getAttributeNames()) {
    const isUsers = name === "open"; // of a <details>
    if (!fresh.hasAttribute(name) && !isUsers) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  reconcile(old, [...fresh.childNodes], user);
  return old;
}
