// A worker's dead letters, by cause and one by one. Each look reads the whole queue, so nothing here polls.

/** @import {Group, Letter, Visit} from "../types.js" */
import { list, path } from "../api.js";
import { fill, h } from "../dom.js";
import { ago, count, digest, moment } from "../format.js";
import { inTurn } from "../looks.js";
import { bodyPart, part, preview, propertiesPart, row } from "../message.js";
import { badge, button, card, searchBox, select } from "../parts.js";
import { pulse } from "../pulse.js";
import { empty, loader } from "../states.js";
import { mend } from "./mend.js";
import { remove } from "./removal.js";

const pageSize = 25;
const firstGroups = 6;

/**
 * @param {string} name
 * @param {Letter} letter
 * @param {object} place the filter of its list, and the cursor just before it
 * @param {(begun: boolean) => void} changed
 */
function letterRow(name, letter, place, changed) {
  // An id can repeat or be missing, so the letter is also named by its time and its place.
  // Without either, its neighbour would take that place once it has gone, so the place is checked first.
  const { id, failed_at: at, cursor } = letter;
  const selection = { ...place, id: id && [id], since: at, until: at, limit: 1, expect: id && at ? "" : cursor };
  const summary = [
    badge(letter.reason, "bad"),
    h("span", "gist", letter.description),
    h("code", "gist minor", preview(letter)),
    h("small", "", ago(letter.failed_at)),
  ];
  return row(summary, () => [
    h(
      "div",
      "",
      letter.description && part("Description", h("pre", "", letter.description)),
      bodyPart(letter),
      letter.stack && part("Stack", h("pre", { class: "trace", tabindex: 0 }, letter.stack)),
    ),
    propertiesPart(letter, [
      ["Failed", moment(letter.failed_at)],
      ["In queue", letter.queue],
      ["Attempts", letter.attempts > 0 && count(letter.attempts)],
      ["Module", letter.module && digest(letter.module)],
    ]),
    h(
      "div",
      "actions",
      button("Replay", () => remove(name, "replay", selection).then(changed), { icon: "replay", kind: "primary" }),
      button("Edit and replay", () => mend(name, letter, selection).then(changed), { icon: "edit" }),
      button("Discard", () => remove(name, "discard", selection).then(changed), { icon: "trash", kind: "danger" }),
    ),
  ]);
}

/**
 * @param {Group} group
 * @param {number} largest
 * @param {() => void} onclick
 */
const groupRow = (group, largest, onclick) =>
  h(
    "button",
    { class: "group", "data-key": group.key, onclick },
    h("span", "share", h("strong", "", count(group.count)), h("progress", { max: largest, value: group.count, "aria-hidden": "true" })),
    h("span", "cause", h("strong", "", group.reason), h("span", "gist", group.description)),
    h("small", "minor", digest(group.module)),
    h("small", "minor", h("span", "", "first ", ago(group.first)), h("span", "", "last ", ago(group.last))),
  );

/**
 * @param {string} name
 * @param {Visit} visit
 */
export function letters(name, { query, signal: left }) {
  const base = path`/workers/${name}/dead-letters`;
  const filter = { match: query.get("match") ?? "", since: query.get("since") ?? "", group: query.get("group") ?? "" };
  /** @type {string[]} the cursor before each page so far */
  let cursors = [""];
  const search = searchBox("Search ids, reasons, bodies and headers", { value: filter.match });
  const since = select(
    "Failed",
    [
      ["", "Any time"],
      ["15m", "Last 15 minutes"],
      ["1h", "Last hour"],
      ["24h", "Last day"],
      ["168h", "Last week"],
    ],
    filter.since,
    apply,
  );
  const bulk = h("div", "actions");

  const page = loader(
    left,
    async (signal) => {
      fill(bulk);
      const asked = { ...filter, after: cursors.at(-1), limit: pageSize + 1 };
      /** @type {Letter[]} */
      const found = await inTurn(signal, () => list(base, { query: asked, signal }));
      const narrowed = Object.values(filter).some(Boolean);
      if (!found.length && cursors.length === 1) {
        return narrowed
          ? empty("search", "No dead letter matches", "Try other words, or a longer time.", button("Show all", clear))
          : empty("check", "No dead letters", "A message that this worker gives up on will wait here.");
      }
      const selection = { ...filter, all: true };
      const which = narrowed ? "matching" : "all";
      fill(
        bulk,
        filter.group && button("Show every cause", () => choose(""), { kind: "quiet" }),
        button(`Discard ${which}`, () => remove(name, "discard", selection).then(changed), { icon: "trash", kind: "danger" }),
        button(`Replay ${which}`, () => remove(name, "replay", selection).then(changed), { icon: "replay", kind: "primary" }),
      );
      const shown = found.slice(0, pageSize);
      const back = button("Previous", () => turnTo(cursors.slice(0, -1)));
      const forth = button("Next", () => turnTo([...cursors, shown[pageSize - 1].cursor]));
      back.disabled = cursors.length === 1;
      forth.disabled = found.length <= pageSize;
      const pager = h("footer", "pager", h("span", "", `Page ${cursors.length}, oldest first`), back, forth);
      return h(
        "div",
        "",
        ...shown.map((letter, i) => letterRow(name, letter, { ...asked, after: shown[i - 1]?.cursor ?? asked.after }, changed)),
        !(back.disabled && forth.disabled) && pager,
      );
    },
    "Reading the queue…",
  );

  const groups = loader(
    left,
    async (signal) => {
      causes.hidden = false;
      /** @type {Group[]} */
      const found = await inTurn(signal, () => list(`${base}/summary`, { query: { ...filter, group: "" }, signal }));
      causes.hidden = found.length === 0;
      const rows = found.map((group) => groupRow(group, found[0].count, () => choose(filter.group === group.key ? "" : group.key)));
      mark(rows);
      const rest = h("details", "more", h("summary", "", `${count(rows.length - firstGroups)} more`), ...rows.slice(firstGroups));
      return h("div", "", ...rows.slice(0, firstGroups), rows.length > firstGroups && rest);
    },
    "Grouping by cause…",
  );
  const causes = card("Causes", [h("small", "", "Pick one to see, replay or discard only its letters")], groups.element);

  /** @param {Iterable<HTMLElement>} rows */
  function mark(rows) {
    for (const group of rows) group.ariaPressed = String(group.dataset.key === filter.group);
  }

  /** @param {string[]} wanted */
  function turnTo(wanted) {
    cursors = wanted;
    page.load();
  }

  /** @param {string} group */
  function choose(group) {
    filter.group = group;
    mark(groups.element.querySelectorAll("button"));
    history.replaceState(null, "", `#${base}?${new URLSearchParams(Object.entries(filter).filter(([, value]) => value))}`);
    turnTo([""]);
  }

  /** @param {Event} [event] */
  function apply(event) {
    event?.preventDefault();
    Object.assign(filter, { match: search.value, since: since.value });
    choose("");
    groups.load();
  }

  function clear() {
    search.value = since.value = "";
    apply();
  }

  /** @param {boolean} begun */
  function changed(begun) {
    if (!begun) return;
    page.load();
    groups.load();
    pulse.now();
  }

  page.load();
  groups.load();
  const form = h(
    "form",
    { class: "toolbar", role: "search", onsubmit: apply },
    search,
    since,
    h("button", "", "Search"),
    button("Refresh", () => changed(true)),
  );
  return [form, causes, card("Letters", [bulk], page.element)];
}
