// One worker: its head, which is the same on every tab, and the tabs that need no file of their own.

/** @import {Child} from "../dom.js" */
/** @import {Detail, Status, Visit} from "../types.js" */
import { call, path } from "../api.js";
import { charts } from "../chart.js";
import { ask, toast } from "../dialog.js";
import { fill, h, refresh } from "../dom.js";
import { count, digest, duration } from "../format.js";
import { button, card, facts, flatten, heading, notice, stat, stateBadge } from "../parts.js";
import { pulse, samplesOf, statusOf, watch } from "../pulse.js";
import { empty, explain, loader, loading } from "../states.js";
import { letters } from "./letters.js";
import { logs } from "./logs.js";
import { send } from "./send.js";
import { canary, versions } from "./versions.js";

/** @type {{tab: string, title: string, view: (name: string, visit: Visit) => Child[]}[]} */
const tabs = [
  { tab: "", title: "Activity", view: activity },
  { tab: "dead-letters", title: "Dead letters", view: letters },
  { tab: "logs", title: "Logs", view: logs },
  { tab: "versions", title: "Versions", view: versions },
  { tab: "settings", title: "Settings", view: settings },
];

/** @param {string} name */
async function pause(name) {
  await ask({
    title: `Pause ${name}?`,
    body: [h("p", "", "On every host it finishes what it runs and takes no more. Messages wait in the queue until it is resumed.")],
    verb: "Pause",
    act: () => call("POST", path`/workers/${name}/pause`).then(() => `Paused ${name}.`),
  });
  pulse.now();
}

/** @param {string} name */
async function resume(name) {
  toast(await call("POST", path`/workers/${name}/resume`).then(() => `Resumed ${name}.`, explain));
  pulse.now();
}

/** @param {Status} s */
const problems = (s) => [
  s.problem && notice("bad", s.problem),
  s.module_error && notice("bad", "The latest module was not taken: ", s.module_error),
  s.canary_rolled_back && notice("warn", "The last canary was rolled back: ", s.canary_rolled_back),
  s.state === "breaker_open" && notice("warn", "Nearly all messages fail, so the breaker holds the rest back until a probe succeeds."),
  s.state === "no_module" && notice("warn", "It has no module yet. Deploy one under Versions."),
];

/** @param {Visit} visit */
export function worker(visit) {
  const [name, chosen = ""] = visit.path;
  const current = tabs.find(({ tab }) => tab === chosen) ?? tabs[0];
  const about = h("span", "badges");
  const actions = h("div", "actions");
  const notices = h("div", "stack");
  const tally = h("span", "tally");
  const links = tabs.map(({ tab, title }) =>
    h("a", { href: path`#/workers/${name}/${tab}`, "aria-current": tab === current.tab && "page" }, title, tab === "dead-letters" && tally),
  );
  const content = h("div", "stack", loading());
  /** @type {AbortController | undefined} ends the tab if its worker goes */
  let drawn;

  watch(visit.signal, () => {
    const s = statusOf(name);
    if (!s) {
      drawn?.abort();
      drawn = undefined;
      if (pulse.workers)
        refresh(
          content,
          empty("search", "There is no such worker", "It may have been removed.", h("a", { href: "#/" }, "Go to the overview")),
        );
      return;
    }
    refresh(
      about,
      stateBadge(s.state),
      h("span", "", "queue ", h("a", { href: path`#/queues/${s.queue}` }, s.queue)),
      s.module && h("span", "", "module ", digest(s.module)),
      s.owner && h("span", "", `owner ${s.owner}`),
    );
    refresh(
      actions,
      button("Send a message", () => send(statusOf(name)?.queue ?? s.queue), { icon: "send" }),
      s.state === "paused"
        ? button("Resume", () => resume(name), { icon: "play", kind: "primary" })
        : button("Pause", () => pause(name), { icon: "pause" }),
    );
    refresh(notices, ...problems(s));
    refresh(tally, s.dlq_depth > 0 && count(s.dlq_depth));
    if (drawn) return;
    drawn = new AbortController();
    fill(content, ...current.view(name, { ...visit, signal: AbortSignal.any([visit.signal, drawn.signal]) }));
  });
  return [heading(name, about, actions), notices, h("nav", { class: "tabs", "aria-label": "Worker" }, ...links), content];
}

/**
 * @param {string} name
 * @param {Visit} visit
 */
function activity(name, { signal }) {
  const now = h("div", "card stats");
  const totals = h("div", "stats");
  const graphs = charts();
  watch(signal, () => {
    const s = statusOf(name);
    if (!s) return;
    refresh(
      now,
      stat("Backlog", count(s.backlog)),
      stat("In flight", count(s.in_flight)),
      stat("Acknowledged", count(s.acknowledged)),
      stat("Dead letters", count(s.dlq_depth), s.dlq_depth ? "bad" : ""),
    );
    const counted = {
      Received: s.received,
      Runs: s.runs,
      Requeued: s.requeued,
      "Dead-lettered": s.dead_lettered,
      Dropped: s.dropped,
      Duplicates: s.duplicates,
      Crashes: s.crashes,
    };
    refresh(totals, ...Object.entries(counted).map(([label, n]) => stat(label, count(n))), stat("CPU time", duration(s.cpu_seconds)));
    graphs.show(samplesOf(name));
  });
  return [canary(name, signal), now, graphs.element, card("On this host, since the worker started", [], totals)];
}

/**
 * @param {string} name
 * @param {Visit} visit
 */
function settings(name, visit) {
  const shown = loader(visit.signal, async (signal) => {
    /** @type {Detail} */
    const detail = await call("GET", path`/workers/${name}`, { signal });
    const secrets = Object.fromEntries(detail.secrets.map((secret) => [secret, "(never shown)"]));
    return h("div", "padded settings", facts(flatten({ ...detail.settings, secrets })));
  });
  shown.load();
  return [card("Settings in force", [], shown.element)];
}
