// A worker's log, followed while it is in sight.

/** @import {LogLine, Visit} from "../types.js" */
import { stream } from "../api.js";
import { fill, h } from "../dom.js";
import { digest, text } from "../format.js";
import { badge, button, card, searchBox, select } from "../parts.js";
import { poll } from "../poll.js";
import { empty, explain } from "../states.js";

const keptLines = 500;
const drawEvery = 200;
/** The fields that most lines have, which go after what the line has to say. */
const context = new Set(["message_id", "attempt", "module", "trace_id", "correlation_id", "tenant"]);

/** @param {LogLine} line */
function render({ time, level, msg, worker: _worker, queue: _queue, ...rest }) {
  const fields = Object.entries(rest)
    .sort(([a], [b]) => Number(context.has(a)) - Number(context.has(b)))
    .map(([name, value]) =>
      h(
        "span",
        context.has(name) ? "context" : "",
        h("i", "", ` ${name}=`),
        /^sha256:\w{64}$/.test(text(value)) ? digest(text(value)) : text(value),
      ),
    );
  const clock = h("time", { title: text(time) }, new Date(time).toLocaleTimeString("en-GB"));
  return h("div", { class: "log-line", "data-level": text(level) }, clock, h("b", "", text(level)), h("span", "", text(msg), ...fields));
}

/**
 * @param {string} name
 * @param {Visit} visit
 */
export function logs(name, visit) {
  const lines = h("div", { class: "log", role: "log", "aria-live": "off", "aria-label": "Log", tabindex: 0 });
  const none = empty("queue", "No lines", "What the worker and its handler log on this host appears here, if it passes the filter.");
  const state = h("span", { role: "status" }, badge("connecting"));
  const search = searchBox("Filter lines", { oninput: () => filter() });
  const level = select(
    "Level",
    [
      ["", "All levels"],
      ["WARN|ERROR", "Warnings and errors"],
      ["ERROR", "Errors"],
    ],
    "",
    () => filter(),
  );
  const hold = button("Hold", () => {
    held = !held;
    hold.textContent = held ? "Follow" : "Hold";
    draw();
  });
  let held = false;
  /** @type {LogLine[]} */
  let arrived = [];
  let due = false;

  function filter(toEnd = true) {
    const needle = search.value.toLowerCase();
    const levels = new RegExp(level.value);
    const all = /** @type {HTMLElement[]} */ ([...lines.children]);
    for (const line of all) line.hidden = !levels.test(line.dataset.level ?? "") || !line.textContent?.toLowerCase().includes(needle);
    lines.hidden = all.every((line) => line.hidden);
    none.hidden = !lines.hidden;
    if (toEnd) lines.scrollTop = lines.scrollHeight;
  }

  function draw() {
    due = false;
    if (held) return;
    const atEnd = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 40;
    lines.append(...arrived.splice(0).slice(-keptLines).map(render));
    while (lines.childElementCount > keptLines) lines.firstChild?.remove();
    filter(atEnd);
  }

  // Each connection starts with the log's tail, of which some may have been shown.
  let newest = "";
  /** @param {AbortSignal} signal */
  async function follow(signal) {
    const shownUntil = newest;
    try {
      fill(state, badge("live", "dot good"));
      for await (const line of stream("GET", "/logs", { query: { worker: name, follow: true, tail: 200 }, signal })) {
        if (Date.parse(line.time) <= Date.parse(shownUntil)) continue;
        newest = line.time;
        if (arrived.push(line) > 2 * keptLines) arrived = arrived.slice(-keptLines);
        if (!due) setTimeout(draw, drawEvery);
        due = true;
      }
    } catch (error) {
      if (!signal.aborted) fill(state, badge(`reconnecting: ${explain(error)}`, "dot bad"));
    }
    return 3000;
  }
  filter();
  poll(visit.signal, follow, 3000);
  return [card("Log", [state, search, level, hold], lines, none)];
}
