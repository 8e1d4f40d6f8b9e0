// Lists that show one page at a time, so that their cost does not grow with the number of rows.
import { h, inUse } from "./dom.js";
import { count } from "./format.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: any) => import("./dom.js").Content} cell
 * @property {(row: any) => any} [sort] What to order by. Null comes last, and equal rows keep their order.
 * @property {boolean} [numeric] Aligns right, and sorts downwards first.
 * @property {boolean} [worstFirst] Only sorts downwards first.
 * @property {string} [hint] What the title leaves unsaid.
 * @property {2 | 3} [span] How many of a row's three places it takes on a narrow screen, where rows wrap.
 */

export class Pager {
  page = 0;

  /** @param {number} size @param {() => void} redraw */
  constructor(size, redraw) {
    Object.assign(this, { size, redraw });
  }

  /** @template Row @param {Row[]} rows */
  slice(rows) {
    this.page = Math.max(0, Math.min(this.page, Math.ceil(rows.length / this.size) - 1));
    return rows.slice(this.page * this.size, (this.page + 1) * this.size);
  }

  /** @param {number} total */
  controls(total) {
    if (total <= this.size) return null;
    const last = Math.ceil(total / this.size) - 1;
    const turn = (label, wanted) => {
      const page = Math.max(0, Math.min(wanted, last));
      const onclick = () => {
        this.page = page;
        this.redraw();
      };
      return h("button", { type: "button", "aria-disabled": String(page === this.page), onclick }, label);
    };
    const first = this.page * this.size;
    return h(
      "div.pager",
      { role: "group", "aria-label": "Pages", "data-key": "pager" },
      h("span.muted", {}, `${count(first + 1)}–${count(Math.min(first + this.size, total))} of ${count(total)}`),
      turn("First", 0),
      turn("Previous", this.page - 1),
      turn("Next", this.page + 1),
      turn("Last", last),
    );
  }
}

export class Table {
  /** @type {string[]} */
  #shown = [];

  /**
   * @param {object} options
   * @param {string} options.name Unique in the page.
   * @param {Column[]} options.columns
   * @param {(row: any) => string} options.key
   * @param {() => void} options.redraw
   * @param {string} [options.sortBy] A column's title.
   * @param {number} [options.pageSize]
   */
  constructor({ name, columns, key, redraw, sortBy, pageSize = 50 }) {
    Object.assign(this, { name, columns, key, redraw });
    this.pager = new Pager(pageSize, () => this.#rearrange());
    if (sortBy) this.#sortBy(columns.find((column) => column.title === sortBy));
  }

  /** Goes back to the first page. For when the rows are replaced, as by a filter, and not merely refreshed. */
  rewind() {
    this.pager.page = 0;
    this.#shown = [];
  }

  /** @param {any[]} rows */
  render(rows) {
    const page = this.#heldPage(rows) ?? this.pager.slice(this.#sorted(rows));
    this.#shown = page.map(this.key);
    const cell = (row) => (column) => {
      const whenNarrow = { "data-title": column.title, "data-span": column.span };
      return h(column.numeric ? "td.number" : "td", whenNarrow, column.cell(row));
    };
    const head = h("tr", {}, this.columns.map(this.#heading, this));
    const body = page.map((row) => h("tr", { "data-key": this.key(row) }, this.columns.map(cell(row))));
    const table = h("table.wrapping", { "aria-label": this.name }, h("thead", {}, head), h("tbody", {}, body));
    return [h("div.scroller", { "data-key": this.name }, table), this.pager.controls(rows.length)];
  }

  /** Keeps the rows in their places while the focus or the selection is in the table. */
  #heldPage(rows) {
    const body = document.querySelector(`table[aria-label="${this.name}"] tbody`);
    if (!body || !inUse(body)) return null;
    const usual = this.pager.slice(rows).length;
    const byKey = new Map(rows.map((row) => [this.key(row), row]));
    const page = this.#shown.map((key) => byKey.get(key)).filter(Boolean);
    return page.length === usual ? page : null;
  }

  #sorted(rows) {
    if (!this.sorting) return rows;
    const sign = this.descending ? -1 : 1;
    return rows
      .map((row) => ({ row, by: this.sorting.sort(row) }))
      .sort((a, b) => (a.by == null) - (b.by == null) || sign * ((a.by > b.by) - (a.by < b.by)))
      .map(({ row }) => row);
  }

  #heading(column) {
    const onclick = () => {
      this.#sortBy(column);
      this.pager.page = 0;
      this.#rearrange();
    };
    const order = column === this.sorting && (this.descending ? "descending" : "ascending");
    const label = column.sort ? h("button", { type: "button", onclick }, column.title) : column.title;
    return h(column.numeric ? "th.number" : "th", { scope: "col", "aria-sort": order, title: column.hint }, label);
  }

  #sortBy(column) {
    this.descending = column === this.sorting ? !this.descending : Boolean(column.numeric || column.worstFirst);
    this.sorting = column;
  }

  #rearrange() {
    this.#shown = [];
    this.redraw();
  }
}
