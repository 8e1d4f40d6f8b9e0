// A time axis that shrinks the quiet times. Its width goes to the spells: runs of timeline entries that are close
// together in time.
import { UNIT_MS } from "./format.js";

/** @typedef {{from: number, until: number, entries: any[]}} Spell */

const { s, min, h } = UNIT_MS;
const QUIET_MS = 2 * min;
const MOST_IN_A_SPELL = 100;
const TICK_STEPS = [s, 2 * s, 5 * s, 10 * s, 15 * s, 30 * s, min, 2 * min, 5 * min, 15 * min, 30 * min, h];

// In hundredths of the width.
const MARGIN = 12;
const WIDEST_BREAK = 8;
const ALL_BREAKS = 30;
const BETWEEN_TICKS = 10;

/** @param {any[]} entries Of a timeline, in order. @returns {Spell[]} */
export function spellsOf(entries) {
  const spells = [];
  for (const entry of entries) {
    let spell = spells.at(-1);
    if (!spell || entry.began_ms - spell.until > QUIET_MS || spell.entries.length === MOST_IN_A_SPELL) {
      spells.push((spell = { from: Math.max(entry.began_ms, spell?.until ?? 0), entries: [] }));
    }
    spell.until = entry.ended_ms;
    spell.entries.push(entry);
  }
  return spells;
}

export class TimeAxis {
  /** Each spell, with its `left` and `right` in hundredths of the width. */
  spans = [];

  /** @param {Spell[]} spells At least one. */
  constructor(spells) {
    const length = ({ from, until }) => until - from;
    const total = spells.reduce((sum, spell) => sum + length(spell), 0);
    const gap = Math.min(WIDEST_BREAK, ALL_BREAKS / spells.length);
    const room = 100 - 2 * MARGIN - gap * (spells.length - 1);
    let left = total ? MARGIN : MARGIN + room / 2;
    for (const spell of spells) {
      const right = left + (total && (room * length(spell)) / total);
      this.spans.push({ ...spell, left, right });
      left = right + gap;
    }
    Object.assign(this, { from: spells[0].from, until: spells.at(-1).until });
    this.step = TICK_STEPS.find((step) => (room * step) / total >= BETWEEN_TICKS) ?? h;
  }

  /** In hundredths of the width. What is before or after all spells is at the edge. @param {number} ms */
  place(ms) {
    if (ms > this.until) return 100;
    const span = this.spans.findLast(({ from }) => from <= ms);
    if (!span) return 0;
    if (ms >= span.until) return span.right;
    return span.left + ((span.right - span.left) * (ms - span.from)) / (span.until - span.from);
  }

  /** The start of each spell and round times within it, as far as their labels have room. */
  ticks() {
    const ticks = [];
    const add = (ms) => {
      const x = this.place(ms);
      if (!ticks.length || x - ticks.at(-1).x >= BETWEEN_TICKS - 1) ticks.push({ ms, x });
    };
    for (const { from, until } of this.spans) {
      add(from);
      for (let ms = Math.ceil(from / this.step) * this.step; ms <= until; ms += this.step) add(ms);
    }
    return ticks;
  }
}
