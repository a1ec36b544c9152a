// A worker's modules: history, canary, deploy and rollback.

/** @import {Version, Visit} from "../types.js" */
/** @import {Column} from "../table.js" */
import { call, list, path } from "../api.js";
import { ask } from "../dialog.js";
import { h, refresh } from "../dom.js";
import { ago, count, digest, shortDigest } from "../format.js";
import { badge, button, card, field, input, notice, stat } from "../parts.js";
import { pulse, statusOf, watch } from "../pulse.js";
import { empty, loader } from "../states.js";
import { table } from "../table.js";

/** @param {string} name */
async function deploy(name) {
  const file = input("module", { type: "file", accept: ".wasm", required: true });
  const share = input("canary", { type: "number", min: 0.1, max: 99.9, step: "any", placeholder: "none" });
  const runs = input("canary_runs", { type: "number", min: 1, max: 65535, placeholder: "100" });
  await ask({
    title: `Deploy to ${name}`,
    body: [
      field("Module", file, "It is checked first. Messages that are running finish on the old one."),
      h(
        "div",
        "pair",
        field("Canary share, in %", share, "Try it on a share of the messages first."),
        field("Canary runs", runs, "Before it can be promoted."),
      ),
    ],
    verb: "Deploy",
    async act() {
      const query = { canary: share.value && `${share.value}%`, canary_runs: runs.value };
      await call("POST", path`/workers/${name}/deploy`, { query, body: file.files?.[0] });
      return share.value ? `Started a canary on ${name}.` : `Deployed to ${name}.`;
    },
  });
  pulse.now();
}

/**
 * The module is always named, so that what was confirmed is what happens, whoever else deploys meanwhile.
 * @param {string} name
 * @param {string} [to] without it, the canary ends
 */
async function rollBack(name, to) {
  await ask({
    title: to ? `Roll ${name} back?` : "End the canary?",
    body: [h("p", "", "Every host will give all new messages to ", to ? digest(to) : "the stable module", ".")],
    verb: to ? "Roll back" : "End the canary",
    danger: true,
    async act() {
      // With no canary, the same call would leave the stable module.
      if (!to && !(await call("GET", path`/workers/${name}`)).canary) return "The canary had already ended.";
      await call("POST", path`/workers/${name}/rollback`, { json: { to } });
      return to ? `Rolled back to ${shortDigest(to)}.` : "Ended the canary.";
    },
  });
  pulse.now();
}

/**
 * Shows the worker's canary while it has one.
 * @param {string} name
 * @param {AbortSignal} signal
 */
export function canary(name, signal) {
  const body = h("div");
  const element = card("Canary", [button("End the canary", () => rollBack(name), { kind: "danger" })], body);
  watch(signal, () => {
    const c = statusOf(name)?.canary;
    element.hidden = !c;
    if (!c) return;
    const about = h("p", "", digest(c.module), ` takes ${Number((c.share * 100).toFixed(2))}% of the messages.`);
    refresh(
      body,
      h(
        "div",
        "padded stack",
        about,
        h("progress", { max: c.needed, value: c.runs, "aria-label": "Runs" }),
        c.last_regression && notice("warn", c.last_regression),
      ),
      h(
        "div",
        "stats",
        stat("Runs", `${count(c.runs)} of ${count(c.needed)}`),
        stat("Failures", count(c.failures)),
        stat("Regressions", count(c.regressions), c.regressions ? "bad" : ""),
        stat("Stable module's failures", `${count(c.stable_failures)} of ${count(c.stable_runs)}`),
      ),
    );
  });
  return element;
}

/**
 * @param {string} name
 * @param {Visit} visit
 */
export function versions(name, visit) {
  const source = statusOf(name)?.source;
  if (source !== "managed") {
    const from = source === "oci" ? "a registry" : "a file, and is swapped when that changes";
    return [
      card(
        "History",
        [],
        empty("upload", "This module is not managed", `It comes from ${from}. Set “module: managed” to deploy and roll back from here.`),
      ),
    ];
  }
  /** @type {Column<Version>[]} */
  const columns = [
    { title: "Module", cell: (v) => h("span", "badges", digest(v.digest), v.current && badge("current", "good")) },
    { title: "Event", cell: (v) => h("div", "name", v.event, h("small", "", v.why)) },
    { title: "By", kind: "minor", cell: (v) => v.by },
    { title: "When", kind: "minor", cell: (v) => ago(v.time) },
    {
      title: "Action",
      kind: "number",
      cell: (v) => v.kept && h("button", { title: v.digest, onclick: () => rollBack(name, v.digest) }, "Roll back to this"),
    },
  ];
  const history = loader(visit.signal, async (signal) => {
    /** @type {Version[]} */
    const rows = await list(path`/workers/${name}/history`, { signal });
    return table(columns, { rows, none: empty("upload", "Nothing deployed yet", "Deploy a module, and the worker starts.") }).element;
  });
  let loadedFor = "";
  watch(visit.signal, () => {
    const s = statusOf(name);
    const modules = JSON.stringify([s?.module, s?.canary?.module, s?.canary_rolled_back]);
    if (modules !== loadedFor) history.load();
    loadedFor = modules;
  });
  return [
    canary(name, visit.signal),
    card("History", [button("Deploy a module", () => deploy(name), { icon: "upload", kind: "primary" })], history.element),
  ];
}
