// The JSON API, whose objects openapi.json describes, and the token that it may ask for.
import { byId } from "./dom.js";

/** @typedef {number | bigint} Integer A bigint where a number would be inexact. */

const TOKEN = "dogear-token";
const READ_TIMEOUT_MS = 30_000;
const GATEWAY_STATUSES = [502, 503, 504];

export class ApiError extends Error {
  /** @param {number} status 0 if dogear gave no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The server's message without the group's id, which a dialog shows already. @param {Error} error */
export const reason = ({ message }) =>
  message
    .replace(/^group "(?:[^"\\]|\\.)*"(?:\.{3})?: /, "")
    .replace(/^it(s?) /, (_, owns) => (owns ? "the group's " : "the group "));

/** What to say of a change that failed. @param {Error & {status?: number}} error */
export const changeFailure = (error) =>
  error.status === 0 ? `${error.message} The change may have been made all the same.` : reason(error);

/** The id goes in the query, because browsers fold "." and ".." in a path. */
export function groupPath(/** @type {string} */ group, verb = "", query = "") {
  return `v1/groups/-${verb && `/${verb}`}?group=${encodeURIComponent(group)}${query && `&${query}`}`;
}

/** Integers beyond 2^53, such as large offsets, become bigints. */
function parse(text) {
  const exact = (_key, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
      ? BigInt(context.source)
      : value;
  return JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);
}

/** JSON.stringify refuses bigints. */
function serialise(fields) {
  const literal = (value) => (typeof value === "bigint" ? value : JSON.stringify(value));
  return `{${Object.entries(fields).map(([key, value]) => `"${key}":${literal(value)}`)}}`;
}

/** @type {Promise<void> | null} */
let signingIn = null;

/** Asks once, however many requests are waiting. */
function askForToken(/** @type {boolean} */ wasWrong) {
  signingIn ??= new Promise((resolve) => {
    const dialog = byId("sign-in");
    byId("token-error").textContent = wasWrong ? "That token was refused." : "";
    dialog.onclose = () => signingIn && !dialog.open && dialog.showModal();
    byId("sign-in-form").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN, byId("token").value.trim());
      byId("token").value = "";
      signingIn = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return signingIn;
}

/** @param {string} path @param {RequestInit} [options] @returns {Promise<Blob>} */
export async function request(path, options = {}) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const headers = { ...options.headers, "Dogear-User": "web page" };
    if (token) headers.Authorization = `Bearer ${token}`;
    const signal = options.method ? null : AbortSignal.timeout(READ_TIMEOUT_MS);
    let response, body;
    try {
      response = await fetch(path, { ...options, headers, signal, cache: "no-store" });
      body = await response.blob();
    } catch {
      throw new ApiError(0, "dogear does not answer.");
    }
    if (response.ok) return body;
    if (response.status !== 401) throw failure(response, await body.text());
    if (token === sessionStorage.getItem(TOKEN)) await askForToken(token !== null);
  }
}

function failure({ status, statusText }, text) {
  try {
    const { error } = JSON.parse(text);
    if (typeof error === "string") return new ApiError(status, error);
  } catch {
    // dogear's own errors are JSON, so this one is from something in front of it.
  }
  const plain = `HTTP ${status} ${statusText}`.trim();
  if (GATEWAY_STATUSES.includes(status)) return new ApiError(0, `dogear does not answer: a proxy says ${plain}.`);
  return new ApiError(status, plain);
}

/** @param {string} path */
export async function get(path) {
  return parse(await (await request(path)).text());
}

/** @param {string} path @param {Blob | Record<string, unknown>} [content] A file goes as it is. */
export async function post(path, content = {}) {
  const isFile = content instanceof Blob;
  const answer = await request(path, {
    method: "POST",
    headers: { "Content-Type": isFile ? "application/octet-stream" : "application/json" },
    body: isFile ? content : serialise(content),
  });
  return parse(await answer.text());
}

/** @param {string} path */
export async function remove(path) {
  return parse(await (await request(path, { method: "DELETE" })).text());
}

/** Keeps the answer to a GET fresh while the tab is visible. After a failure, other than a 404, the last one stays. */
export class Feed {
  /** @type {any} */
  value = null;
  /** @type {ApiError | null} */
  error = null;
  #timer = 0;
  #round = 0;

  /** @param {string} path @param {() => void} changed */
  constructor(path, changed, intervalMs = 2000) {
    Object.assign(this, { path, changed, intervalMs });
  }

  /** Asks now, and goes on until `stop`. */
  async refresh() {
    this.stop();
    const round = this.#round;
    const outcome = await get(this.path).then(
      (value) => ({ value, error: null }),
      (error) => ({ value: error.status === 404 ? null : this.value, error }),
    );
    if (round !== this.#round) return;
    Object.assign(this, outcome);
    this.#schedule();
    this.changed();
  }

  stop() {
    clearTimeout(this.#timer);
    this.#round++;
  }

  #schedule() {
    this.#timer = setTimeout(() => (document.hidden ? this.#schedule() : this.refresh()), this.intervalMs);
  }
}
