// The list of queues, and one queue with its first messages.

/** @import {Message, Queue, Visit} from "../types.js" */
/** @import {Column} from "../table.js" */
import { call, list, path } from "../api.js";
import { ask } from "../dialog.js";
import { fill, h, refresh } from "../dom.js";
import { ago, count, plural } from "../format.js";
import { bodyPart, preview, propertiesPart, row } from "../message.js";
import { button, card, heading, searchBox, select, stat, stateBadge } from "../parts.js";
import { poll } from "../poll.js";
import { empty, failed, loader, loading } from "../states.js";
import { counts, table } from "../table.js";
import { send } from "./send.js";

/**
 * Keeps a place filled with what the broker says of some queues.
 * @param {AbortSignal} left
 * @param {string[]} name none for all
 * @param {(queues: Queue[]) => HTMLElement} draw
 */
function watchQueues(left, name, draw) {
  const element = h("div", "", loading());
  const now = poll(left, async (signal) => {
    try {
      /** @type {Queue[]} */
      const found = await list("/queues", { query: { name }, signal });
      const shown = draw(found);
      if (!shown.isConnected) fill(element, shown);
      return Math.max(4000, 10 * found.length);
    } catch (error) {
      if (!signal.aborted)
        refresh(
          element,
          failed(error, () => now()),
        );
      return 10_000;
    }
  });
  return { element, now };
}

/** @type {Column<Queue>[]} */
const columns = [
  { title: "Queue", order: (q) => q.name, cell: (q) => h("div", "name", h("a", { href: path`#/queues/${q.name}` }, q.name)) },
  { title: "Type", kind: "minor", cell: (q) => q.type },
  { title: "State", kind: "minor", cell: (q) => stateBadge(q.state) },
  counts("Ready", (q) => q.ready),
  counts("Unacknowledged", (q) => q.unacknowledged, "minor"),
  counts("Consumers", (q) => q.consumers),
];

/** @param {Visit} visit */
export function queues({ signal }) {
  const search = searchBox("Filter queues");
  const all = table(columns, {
    search,
    words: (q) => q.name,
    none: empty("queue", "No queues", "A worker makes its queues when it starts."),
  });
  const watched = watchQueues(signal, [], (found) => {
    all.show(found);
    return all.element;
  });
  return [heading("Queues", "Pick one to peek at its messages, or to send one."), card("All queues", [search], watched.element)];
}

/** @param {string} name */
const purge = (name) =>
  ask({
    title: `Purge ${name}?`,
    body: [h("p", "", "Every message that is ready in this queue is removed for good. This cannot be undone.")],
    verb: "Purge",
    danger: true,
    act: async () => `Removed ${plural((await call("POST", path`/queues/${name}/purge`)).purged, "message")}.`,
  });

/** @param {Message} m */
const messageRow = (m) =>
  row([h("code", "id", m.id || "(no id)"), h("code", "gist", preview(m)), h("small", "", ago(m.timestamp))], () => [
    bodyPart(m),
    propertiesPart(m),
  ]);

/** @param {Visit} visit */
export function queue({ path: [name], signal: left }) {
  const stats = h("div", "stats");
  const watched = watchQueues(left, [name], ([q]) => {
    const held = q.unacknowledged === null ? "–" : count(q.unacknowledged);
    refresh(
      stats,
      stat("Ready", count(q.ready)),
      stat("Unacknowledged", held),
      stat("Consumers", count(q.consumers)),
      stat("Type", q.type),
    );
    return stats;
  });
  const limit = select(
    "How many",
    [
      ["10", "First 10"],
      ["50", "First 50"],
      ["200", "First 200"],
    ],
    "10",
    () => peek.load(),
  );
  const peek = loader(left, async (signal) => {
    /** @type {Message[]} */
    const messages = await list(path`/queues/${name}/messages`, { query: { limit: limit.value }, signal });
    return messages.length
      ? h("div", "", ...messages.map(messageRow))
      : empty("check", "The queue is empty", "No message is waiting in it.");
  });
  // A peek holds messages back from their worker for a moment, so following a link does not start one.
  fill(peek.element, empty("search", "Look without taking", "Peek shows the first messages, and leaves them in the queue."));
  async function purgeAndLook() {
    if (!(await purge(name))) return;
    watched.now();
    peek.load();
  }
  return [
    heading(
      name,
      h("a", { href: "#/queues" }, "All queues"),
      button("Purge", purgeAndLook, { icon: "trash", kind: "danger" }),
      button("Send a message", () => send(name).then(watched.now), { icon: "send", kind: "primary" }),
    ),
    h("div", "card", watched.element),
    card("Messages", [limit, button("Peek", peek.load, { icon: "search" })], peek.element),
  ];
}
