// Who held which partition when, worked out from the timeline's moves and the current assignment.
import { partitionName } from "./format.js";

/**
 * @typedef {object} Tenure
 * @property {number} from
 * @property {number} until
 * @property {string | null | undefined} holder A member's id. Null is nobody, and undefined is not known.
 */

const UUID_SUFFIX = /-[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** The order in which dogear lists moves. */
const byPartition = (a, b) => (a.topic > b.topic) - (a.topic < b.topic) || a.partition - b.partition;

/** A timeline's rebalances and changes together, as they ended. Each gets `isRebalance`, `ended_ms` and a `key`. */
export function inOrder(timeline) {
  const seen = new Map();
  const entry = (isRebalance) => (one) => {
    const name = `${isRebalance ? "r" : "c"}${one.began_ms}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return { ...one, isRebalance, ended_ms: one.began_ms + one.duration_ms, key: `${name}-${seen.get(name)}` };
  };
  const all = [...(timeline?.changes ?? []).map(entry(false)), ...(timeline?.rebalances ?? []).map(entry(true))];
  return all.sort((a, b) => a.ended_ms - b.ended_ms || a.began_ms - b.began_ms);
}

export class Tenures {
  /** By a partition's name: its holder now, and its moves, the newest first. */
  #partitions = new Map();
  /** The entries whose list of moves is cut short. */
  #cut = [];
  /** From a static member's earlier id to its last. */
  #renamed = new Map();
  #members = new Map();

  /** @param {any[]} entries From `inOrder`. @param {any} group Its description. */
  constructor(entries, group) {
    // During a rebalance, the description is ahead of the timeline, or has no assignments.
    this.settled = entries.every((entry) => entry.finished);
    for (const one of group.offsets) this.#partition(one);
    const unseated = (group.empty_seats ?? []).flatMap((seat) => seat.assignment);
    for (const { topic, partitions } of [...(group.paused_partitions ?? []), ...unseated]) {
      for (const partition of partitions ?? []) this.#partition({ topic, partition });
    }
    for (const member of group.members) {
      for (const { topic, partitions } of member.assignment ?? []) {
        for (const partition of partitions) this.#partition({ topic, partition }).now = member.id;
      }
    }
    for (const one of [...entries.flatMap((entry) => [entry.member, ...entry.waited_for]), ...group.members]) {
      if (one) this.#members.set(one.id, one);
    }
    this.#goBack(entries, new Map(group.members.map(({ id }) => [id, Infinity])));
    this.partitions = [...this.#partitions.values()].sort(byPartition);
  }

  /** A partition's tenures, from -Infinity to Infinity. @param {any} row One of `partitions`. @returns {Tenure[]} */
  of(row) {
    const unlisted = this.#cut.filter(({ last }) => !last || byPartition(row, last) > 0);
    const turns = [...row.moves, ...unlisted].sort((a, b) => a.index - b.index);
    const tenures = [];
    let previous = { ms: -Infinity };
    for (const next of [...turns, { ms: Infinity, from: row.now }]) {
      const holder = this.#lastId(previous.to === undefined ? next.from : previous.to);
      if (tenures.length && tenures.at(-1).holder === holder) tenures.at(-1).until = next.ms;
      else if (next.ms > previous.ms) tenures.push({ from: previous.ms, until: next.ms, holder });
      previous = next;
    }
    return tenures;
  }

  /** If only the id is known, the client id is taken from it: a classic id is the client id and a UUID. */
  member(/** @type {string} */ id) {
    return this.#members.get(id) ?? { id, client_id: id.replace(UUID_SUFFIX, "") };
  }

  #partition({ topic, partition }) {
    const name = partitionName({ topic, partition });
    if (!this.#partitions.has(name)) {
      this.#partitions.set(name, { topic, partition, name, now: this.settled ? null : undefined, moves: [] });
    }
    return this.#partitions.get(name);
  }

  #lastId(id) {
    return this.#renamed.get(id) ?? id;
  }

  /** @param {Map<string, number>} lastSeen For each member's id, the last entry in which it moves. */
  #goBack(entries, lastSeen) {
    for (let index = entries.length - 1; index >= 0; index--) {
      const { moved, moved_count, ended_ms: ms } = entries[index];
      const lastCut = this.#cut.at(-1)?.index ?? Infinity;
      for (const id of moved.flatMap(({ from, to }) => [from, to])) if (!lastSeen.has(id)) lastSeen.set(id, index);
      for (const move of moved) {
        const row = this.#partition(move);
        const next = row.moves.at(-1) ?? { index: entries.length, from: this.settled && row.now };
        // An id that vanishes without a move is a static member's, whose next process got another.
        const vanishes = move.to && lastSeen.get(move.to) < next.index && next.index <= lastCut;
        if (vanishes && next.from && next.from !== move.from) {
          this.#renamed.set(move.to, this.#lastId(next.from));
        }
        row.moves.push({ index, ms, from: move.from, to: move.to });
      }
      if (moved.length < moved_count) this.#cut.push({ index, ms, last: moved.at(-1) });
    }
  }
}
