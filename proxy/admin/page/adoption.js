// The standing notice on a group that the cluster coordinates: what it lacks, and the way to adopt it.
import { groupPath, post } from "./api.js";
import { confirm } from "./confirm.js";
import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { whoAll } from "./widgets.js";

const POINT_AT_DOGEAR = "set bootstrap.servers to dogear's address";

const canBeAdopted = ({ type }) => type === "classic" || type === "consumer";

/** The cluster does not always say how many members there are. */
const isRunning = ({ member_count }) => member_count !== 0;

/** Why its offsets cannot be reset, if that is so. @param {any} group Its description. */
export function resetObstacle(group) {
  const isLeftToCluster = group?.owner === "upstream" && (isRunning(group) || group.pinned);
  return isLeftToCluster && "The cluster coordinates this group. Adopt it first.";
}

function nextStep(group) {
  if (!canBeAdopted(group)) return `A ${group.type} group stays with the cluster.`;
  if (!isRunning(group)) {
    const adopt = group.pinned ? "Then adopt it." : "Then adopt it, which a reset does too.";
    return `It has no members now. First point its consumers at dogear: ${POINT_AT_DOGEAR}. ${adopt}`;
  }
  if (group.all_members_through_dogear) return "All its members connect through dogear, so it can be adopted now.";
  const direct = group.members.filter((member) => !member.through_dogear);
  const share = `${count(direct.length)} of ${plural(group.members.length, "member")}`;
  return [
    `First point its members at dogear: ${POINT_AT_DOGEAR}, and restart them. Then adopt it.`,
    direct.length > 0 && [` Not yet through dogear: ${share} (`, whoAll(direct), ")."],
  ];
}

function askToAdopt(id, done) {
  const question = {
    title: "Adopt the group",
    verb: "Adopt",
    effect:
      "dogear takes over the group's offsets and coordinates its members. If members are running, it first waits " +
      "to hear from each, which can take a minute. “dogear groups release” gives the group back.",
    forced: "Adopt it all the same. Members that connect directly stay on the cluster, so records may be read twice.",
    act: (force) => post(groupPath(id, "adopt", `force=${force}`)),
  };
  confirm(id, question, done);
}

/** @param {string} id @param {any} group Its description. @param {() => void} done */
export function adoptionNotice(id, group, done) {
  if (group?.owner !== "upstream") return null;
  const lacking = `Pause, drain, skip${resetObstacle(group) ? ", reset" : ""} and policies are unavailable`;
  const onclick = () => askToAdopt(id, done);
  return h(
    "div.notice.info.offer",
    { id: "adoption" },
    h(
      "div",
      {},
      h("strong", {}, "The cluster coordinates this group, not dogear. "),
      `${lacking}, and no timeline or history is recorded.`,
      h("p", {}, nextStep(group)),
    ),
    canBeAdopted(group) && h("button.administers", { id: "adopt", type: "button", onclick }, "Adopt…"),
  );
}
