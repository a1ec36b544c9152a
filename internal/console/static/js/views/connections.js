/** @import {Connection, Visit} from "../types.js" */
/** @import {Column} from "../table.js" */
import { list } from "../api.js";
import { h } from "../dom.js";
import { ago } from "../format.js";
import { button, card, heading, searchBox, stateBadge } from "../parts.js";
import { empty, loader } from "../states.js";
import { table } from "../table.js";

/** @type {Column<Connection>[]} */
const columns = [
  { title: "Name", order: (c) => c.name, cell: (c) => h("div", "name", c.name || "–") },
  { title: "User", kind: "minor", order: (c) => c.user, cell: (c) => c.user || "–" },
  { title: "Address", order: (c) => c.address, cell: (c) => h("code", "", c.address || "–") },
  { title: "State", cell: (c) => stateBadge(c.state) },
  { title: "Connected", kind: "minor", order: (c) => c.since ?? "", cell: (c) => ago(c.since) },
];

/** @param {Visit} visit */
export function connections(visit) {
  const search = searchBox("Filter connections");
  const none = empty("plug", "No connections", "The broker lists no client.");
  const all = table(columns, { none, search, words: (c) => [c.name, c.user, c.address].join(" ") });
  const shown = loader(visit.signal, async (signal) => {
    all.show(await list("/connections", { signal }));
    return all.element;
  });
  shown.load();
  return [
    heading("Connections", "Who is connected to the broker."),
    card("Clients", [search, button("Refresh", shown.load)], shown.element),
  ];
}
