// The columns that tables of partitions share.
import { h } from "./dom.js";
import { count, difference } from "./format.js";
import * as ui from "./widgets.js";

export const partitionKey = ({ topic, partition }) => `${topic}/${partition}`;

export const text = (title, field) => ({ title, sort: (row) => row[field], cell: (row) => ui.clipped(row[field]) });
export const number = (title, field) => ({ ...text(title, field), numeric: true, cell: (row) => count(row[field]) });

export const PARTITION_COLUMNS = [
  { ...text("Topic", "topic"), span: 2 },
  { ...number("Partition", "partition"), numeric: false },
];

/** The columns for an offset that goes from one field's value to another's. */
export function changeColumns(fromTitle, from, toTitle, to) {
  const offset = (value) => (value == null ? ui.muted("none") : count(value));
  return [
    { title: fromTitle, numeric: true, cell: (row) => offset(row[from]) },
    { title: toTitle, numeric: true, cell: (row) => h("strong", {}, offset(row[to])) },
    { title: "Change", numeric: true, cell: (row) => ui.muted(difference(row[from], row[to])) },
  ];
}
