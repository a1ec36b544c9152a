// The lists of workers: all of them, and those that have dead letters.

/** @import {Status, Visit} from "../types.js" */
/** @import {Column} from "../table.js" */
import { path } from "../api.js";
import { charts, failures, latency, latest, sparkline, throughput } from "../chart.js";
import { h, refresh } from "../dom.js";
import { count } from "../format.js";
import { badge, card, heading, searchBox, stat, stateBadge } from "../parts.js";
import { pulse, samplesOf, watch } from "../pulse.js";
import { empty, loading } from "../states.js";
import { counts, table } from "../table.js";

/** @param {Status} s */
const trouble = (s) => s.problem ?? s.module_error;

/** @param {Status} s */
const urgency = (s) => (trouble(s) ? 2 : Number(s.state !== "running"));

/** @param {Status} s */
const words = (s) => [s.worker, s.queue, s.owner, s.state].join(" ");

/**
 * @param {string} tab
 * @returns {Column<Status>[]}
 */
const identity = (tab) => [
  {
    title: "Worker",
    order: (s) => s.worker,
    cell: (s) =>
      h(
        "div",
        "name",
        h("a", { href: path`#/workers/${s.worker}` + tab }, s.worker),
        h("small", trouble(s) ? "bad" : "", trouble(s) ?? s.owner),
      ),
  },
  { title: "State", order: urgency, cell: (s) => h("span", "badges", stateBadge(s.state), s.canary && badge("canary", "accent")) },
];

/** @type {Column<Status>} */
const deadLetters = {
  title: "Dead letters",
  kind: "number",
  order: (s) => s.dlq_depth,
  cell: (s) => (s.dlq_depth ? h("a", { class: "bad", href: path`#/workers/${s.worker}/dead-letters` }, count(s.dlq_depth)) : "0"),
};

/** @param {Visit} visit */
export function overview({ session, signal }) {
  const stats = h("div", "card stats");
  const graphs = charts();
  const search = searchBox("Filter workers");
  /** @type {Column<Status>[]} */
  const rates = [throughput, failures, latency].map((measure) => ({
    title: measure.title,
    kind: "number minor",
    order: (s) => latest(measure, samplesOf(s.worker)) || 0,
    cell: (s) =>
      h(
        "span",
        "trend",
        measure === throughput && sparkline(samplesOf(s.worker)),
        h("span", "", measure.format(latest(measure, samplesOf(s.worker)))),
      ),
  }));
  const none = empty("pulse", "No workers yet", session.tenant ? "Add one with “wasmworker worker apply”." : "Add one to the config file.");
  const list = table([...identity(""), ...rates, counts("Backlog", (s) => s.backlog), deadLetters], { none, search, words });
  const waiting = loading();
  const content = h("div", "stack", stats, graphs.element, card("Workers", [search], list.element));

  watch(signal, () => {
    const workers = pulse.workers ?? [];
    content.hidden = !pulse.workers;
    waiting.hidden = !content.hidden;
    /** @param {(status: Status) => number} value */
    const sum = (value) => workers.reduce((total, status) => total + value(status), 0);
    const running = sum((s) => Number(s.state === "running"));
    const dead = sum((s) => s.dlq_depth);
    refresh(
      stats,
      stat("Workers running", `${count(running)} of ${count(workers.length)}`, running < workers.length ? "warn" : ""),
      stat("Backlog", count(sum((s) => s.backlog))),
      stat("Acknowledged", count(sum((s) => s.acknowledged))),
      stat("Dead letters", count(dead), dead ? "bad" : ""),
    );
    stats.hidden = graphs.element.hidden = workers.length === 0;
    graphs.show(pulse.total);
    list.show(workers.toSorted((a, b) => urgency(b) - urgency(a)));
  });
  return [heading("Overview", "Rates and counts are this host's. Backlogs and dead letters are the broker's."), waiting, content];
}

/** @param {Visit} visit */
export function lettersIndex({ signal }) {
  const search = searchBox("Filter workers");
  const none = empty("check", "No dead letters", "A message that a worker gives up on will wait here, to be mended and replayed.");
  const list = table([...identity("/dead-letters"), counts("Backlog", (s) => s.backlog, "minor"), deadLetters], { none, search, words });
  const waiting = loading();
  watch(signal, () => {
    list.element.hidden = !pulse.workers;
    waiting.hidden = !list.element.hidden;
    list.show((pulse.workers ?? []).filter((s) => s.dlq_depth > 0).sort((a, b) => b.dlq_depth - a.dlq_depth));
  });
  return [
    heading("Dead letters", "Pick a worker to see why its messages failed."),
    card("Workers with dead letters", [search], waiting, list.element),
  ];
}
