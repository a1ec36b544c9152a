// A message as peek and the dead letters show it.

/** @import {Child} from "./dom.js" */
/** @import {Message} from "./types.js" */
import { fill, h } from "./dom.js";
import { count, moment, plural, text } from "./format.js";
import { layOut } from "./json.js";
import { button, facts } from "./parts.js";

/** More characters than this would stall the page; a download has them all. */
const mostShown = 100_000;

/** @param {Message} message */
export const bytesOf = ({ payload, payload_encoding }) =>
  payload_encoding === "base64" ? Uint8Array.from(atob(payload), (c) => c.charCodeAt(0)) : new TextEncoder().encode(payload);

/** @param {Message} message */
export const preview = (message) => (message.payload_encoding === "base64" ? "(binary)" : message.payload.slice(0, 200) || "(empty)");

/** @param {Message} message */
function download(message) {
  const href = URL.createObjectURL(new Blob([bytesOf(message)], { type: "application/octet-stream" }));
  h("a", { href, download: "message.bin" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {Child[]} actions
 */
export const part = (title, content, ...actions) => h("div", "part", h("header", "", h("h3", "", title), ...actions), content);

/** @param {Message} message */
export function bodyPart(message) {
  const { payload } = message;
  const binary = message.payload_encoding === "base64";
  const cut = payload.length > mostShown;
  const pieces = binary || cut ? null : layOut(payload);
  const shown = h("pre", { class: "payload", tabindex: 0 });
  let raw = !pieces;
  const toggle = button(
    "",
    () => {
      raw = !raw;
      draw();
    },
    { kind: "quiet" },
  );
  function draw() {
    toggle.textContent = raw ? "Formatted" : "Raw";
    fill(shown, raw && payload.slice(0, mostShown));
    if (!raw) for (const piece of pieces ?? []) shown.append(piece.kind ? h("span", piece.kind, piece.text) : piece.text);
  }
  draw();
  const size = [plural(bytesOf(message).length, "byte"), binary && "in base64", cut && `first ${count(mostShown)} characters shown`];
  const save = button("Download", () => download(message), { kind: "quiet" });
  return part("Body", shown, h("small", "", size.filter(Boolean).join(", ")), pieces && toggle, save);
}

/**
 * @param {Message} message
 * @param {[string, Child][]} [more]
 */
export function propertiesPart(message, more = []) {
  const headers = Object.entries(message.headers ?? {});
  const properties = facts([
    ["Id", message.id],
    ...more,
    ["Correlation id", message.correlation_id],
    ["Content type", message.content_type],
    ["Priority", message.priority ? String(message.priority) : ""],
    ["Sent", moment(message.timestamp)],
    ["Exchange", message.exchange],
    ["Routing key", message.routing_key],
    ["Redelivered", message.redelivered && "yes"],
  ]);
  const listed = facts(headers.map(([name, value]) => [name, text(value) || '""']));
  return h(
    "div",
    "",
    part("Properties", properties),
    headers.length > 0 && h("details", "part", h("summary", "", plural(headers.length, "header")), listed),
  );
}

/**
 * A row that opens, and makes its content only then.
 * @param {Child[]} summary
 * @param {() => Child[]} content
 */
export function row(summary, content) {
  const element = h("details", "row", h("summary", "", ...summary));
  element.addEventListener("toggle", () => element.append(h("div", "opened", ...content())), { once: true });
  return element;
}
