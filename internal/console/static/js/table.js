/** @import {Child} from "./dom.js" */
import { h, refresh } from "./dom.js";
import { count } from "./format.js";
import { button } from "./parts.js";
import { empty } from "./states.js";

const pageSize = 50;

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: T) => Child} cell
 * @property {(row: T) => number | string} [order] numbers start with the largest
 * @property {string} [kind] "number" aligns right, and "minor" is left out on a narrow screen
 */

/**
 * A column of counts.
 * @template T
 * @param {string} title
 * @param {(row: T) => number | null} value
 * @returns {Column<T>}
 */
export const counts = (title, value, kind = "") => ({
  title,
  kind: `number ${kind}`,
  order: (row) => value(row) ?? -1,
  cell: (row) => (value(row) === null ? "–" : count(value(row) ?? 0)),
});

/**
 * A table that sorts, filters and pages. New rows change only the cells that differ.
 * @template T
 * @param {Column<T>[]} columns
 * @param {{none: HTMLElement, rows?: T[], search?: HTMLInputElement, words?: (row: T) => string}} options
 */
export function table(columns, { none, rows = [], search, words }) {
  /** @type {Column<T> | undefined} */
  let sorted;
  let direction = 1;
  let page = 0;
  const heads = columns.map((column) =>
    h("th", { scope: "col", class: column.kind }, column.order ? button(column.title, () => sortBy(column)) : column.title),
  );
  const body = h("tbody");
  const grid = h("div", "scroll", h("table", "", h("thead", "", h("tr", "", ...heads)), body));
  const nothing = h("div");
  const range = h("span");
  const back = button("Previous", () => draw(page - 1));
  const forth = button("Next", () => draw(page + 1));
  const pager = h("footer", "pager", range, back, forth);

  /** @param {Column<T>} column */
  function sortBy(column) {
    const first = typeof column.order?.(rows[0]) === "number" ? -1 : 1;
    direction = column === sorted ? -direction : first;
    sorted = column;
    columns.forEach((other, i) => {
      heads[i].ariaSort = other === column ? (direction > 0 ? "ascending" : "descending") : null;
    });
    draw(0);
  }

  /** @param {number} wanted */
  function draw(wanted) {
    const needle = search?.value.trim().toLowerCase() ?? "";
    const found = rows.filter((row) => !words || words(row).toLowerCase().includes(needle));
    const order = sorted?.order;
    if (order) found.sort((a, b) => direction * (Number(order(a) > order(b)) - Number(order(a) < order(b))));
    page = Math.max(0, Math.min(wanted, Math.ceil(found.length / pageSize) - 1));
    const start = page * pageSize;
    const shown = found.slice(start, start + pageSize);
    shown.forEach((row, i) => {
      refresh(body.rows[i] ?? body.insertRow(), ...columns.map((column) => h("td", column.kind, column.cell(row))));
    });
    while (body.rows.length > shown.length) body.deleteRow(-1);
    grid.hidden = found.length === 0;
    refresh(nothing, grid.hidden && (rows.length ? empty("search", "Nothing matches", "Try fewer letters.") : none));
    pager.hidden = found.length <= pageSize;
    range.textContent = `${count(start + 1)}–${count(start + shown.length)} of ${count(found.length)}`;
    back.disabled = page === 0;
    forth.disabled = start + pageSize >= found.length;
  }

  search?.addEventListener("input", () => draw(0));
  draw(0);
  return {
    element: h("div", "", grid, nothing, pager),
    /** @param {T[]} fresh */
    show(fresh) {
      rows = fresh;
      draw(page);
    },
  };
}
