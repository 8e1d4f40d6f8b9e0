// Executing a plan as it was previewed, or not at all.
import { ApiError, groupPath, post, reason } from "./api.js";

/** @typedef {{live: boolean, evict: boolean}} Mode */

const [GONE, CHANGED] = [404, 409];
const WHAT_CHANGED = /changed since the plan was made: (.*); nothing was done$/s;

/** Whether a new preview may succeed where this plan did not. @param {Error & {status?: number}} error */
export const isOutdated = (error) => error.status === GONE || error.status === CHANGED;

const nothingDone = (status, why) => new ApiError(status, `Nothing was done, since ${why}`);

/** @param {string} group @param {any} plan @param {Mode} mode */
export async function applyPlan(group, { plan_id }, mode) {
  if (!plan_id) throw new Error("This plan is too large for dogear to keep. Change fewer partitions at a time.");
  return post(groupPath(group, "apply"), { plan_id, ...mode }).catch((error) => {
    if (error.status === GONE) throw nothingDone(GONE, "the preview is too old, or dogear has restarted");
    if (error.status !== CHANGED) throw error;
    const [, what] = error.message.match(WHAT_CHANGED) ?? [];
    throw nothingDone(CHANGED, what ? `the group has changed after the preview: ${what}` : reason(error));
  });
}

async function sendFile(group, file, query) {
  const { plans } = await post(`v1/offsets/import?group=${encodeURIComponent(group)}&${query}`, file);
  if (!plans.length) throw new Error("The file has no offsets for this group.");
  return plans[0];
}

/** @param {string} group @param {Blob} file */
export const planImport = (group, file) => sendFile(group, file, "execute=false");

/**
 * dogear keeps no plan of an import. A file's offsets are fixed, but the log's ends and the group may have moved.
 * @param {string} group @param {Blob} file @param {any} shown @param {Mode} mode
 */
export async function importAsPlanned(group, file, shown, { live }) {
  // Running members move on all the time.
  const outline = ({ members, changes }) =>
    changes.map((one) => [one.topic, one.partition, one.new, members ? "running" : one.current]).join();
  if (outline(await planImport(group, file)) !== outline(shown)) {
    throw nothingDone(CHANGED, "the group or its topics have changed after the preview");
  }
  return sendFile(group, file, `execute=true&live=${live}`);
}
