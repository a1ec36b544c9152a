// What workers have used in a month, and what tenants may use.

/** @import {Tenant, Usage, Visit} from "../types.js" */
/** @import {Column} from "../table.js" */
import { list } from "../api.js";
import { h } from "../dom.js";
import { count, duration } from "../format.js";
import { row } from "../message.js";
import { card, facts, flatten, heading, searchBox, select, stat } from "../parts.js";
import { empty, loader } from "../states.js";
import { counts, table } from "../table.js";

/** @type {Column<Usage>[]} */
const columns = [
  { title: "Worker", order: (u) => u.worker, cell: (u) => h("div", "name", u.worker) },
  { title: "Tenant", kind: "minor", order: (u) => u.tenant, cell: (u) => u.tenant || "–" },
  counts("Messages", (u) => u.messages),
  counts("Runs", (u) => u.runs, "minor"),
  counts("Dead-lettered", (u) => u.dead_lettered, "minor"),
  { title: "CPU time", kind: "number", order: (u) => u.cpu_seconds, cell: (u) => duration(u.cpu_seconds) },
];

/** @returns {[string, string][]} */
function lastMonths() {
  const now = new Date();
  return Array.from({ length: 13 }, (_, back) => {
    const first = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back));
    return [first.toISOString().slice(0, 7), first.toLocaleDateString("en", { month: "long", year: "numeric", timeZone: "UTC" })];
  });
}

/** @param {Tenant} tenant */
function limitsOf({ limits = {} }) {
  const unlimited = Number(limits.cpu ?? 0) === 0;
  return h("div", "padded settings", facts(flatten(unlimited ? { ...limits, cpu: "no limit" } : limits)));
}

/** @param {Visit} visit */
export function usage({ session, signal: left }) {
  const search = searchBox("Filter workers");
  const month = select("Month", lastMonths(), "", () => used.load());
  const none = empty("bars", "Nothing used", "No handler ran in this month.");
  const workers = table(columns, { none, search, words: (u) => `${u.tenant}/${u.worker}` });
  const used = loader(left, async (signal) => {
    /** @type {Usage[]} */
    const rows = await list("/usage", { query: { month: month.value }, signal });
    /** @param {"messages" | "runs" | "dead_lettered" | "cpu_seconds"} key */
    const sum = (key) => rows.reduce((total, u) => total + u[key], 0);
    workers.show(rows);
    const totals = [
      stat("Messages", count(sum("messages"))),
      stat("Runs", count(sum("runs"))),
      stat("Dead-lettered", count(sum("dead_lettered"))),
    ];
    return h(
      "div",
      "stack",
      h("div", "card stats", ...totals, stat("CPU time", duration(sum("cpu_seconds")))),
      card("By worker", [search], workers.element),
    );
  });
  const limits = loader(left, async (signal) => {
    /** @type {Tenant[]} */
    const tenants = await list("/tenants", { signal });
    if (!tenants.length) return empty("bars", "No tenants", "“wasmworker tenant create” gives a team its own workers, token and limits.");
    return session.tenant ? limitsOf(tenants[0]) : h("div", "", ...tenants.map((t) => row([t.tenant], () => [limitsOf(t)])));
  });
  used.load();
  limits.load();
  return [
    heading("Usage", "Over all hosts, by calendar month in UTC.", month),
    used.element,
    card(session.tenant ? "Limits" : "Tenants' limits", [], limits.element),
  ];
}
