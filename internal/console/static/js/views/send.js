import { call, path } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { field, input } from "../parts.js";

/** @param {string} queue */
export function send(queue) {
  const body = h("textarea", { name: "body", rows: 8, spellcheck: "false", placeholder: '{"InvoiceId": 7}', required: true });
  const headers = h("textarea", { name: "headers", rows: 2, spellcheck: "false", placeholder: "NAME=VALUE, one a line" });
  const lines = input("lines", { type: "checkbox" });
  const properties = {
    Id: input("id", { placeholder: "random" }),
    "Correlation id": input("correlation_id"),
    "Ordering key": input("key"),
    "Content type": input("content_type"),
    Delay: input("delay", { placeholder: "such as 30s" }),
    Priority: input("priority", { type: "number", min: 0, max: 255 }),
  };
  const fields = Object.entries(properties).map(([label, control]) => field(label, control));
  return ask({
    title: `Send to ${queue}`,
    body: [
      field("Body", body),
      h("label", "check", lines, "Each line is a message"),
      h(
        "details",
        "",
        h("summary", "", "Properties and headers"),
        h("div", "stack", h("div", "pair", ...fields), field("Headers", headers)),
      ),
    ],
    verb: "Send",
    async act() {
      const chosen = Object.fromEntries(Object.values(properties).map((control) => [control.name, control.value]));
      const query = { ...chosen, lines: lines.checked, header: headers.value.split("\n") };
      /** @type {{sent: number, notices?: string[]}} */
      const { sent, notices = [] } = await call("POST", path`/queues/${queue}/messages`, { query, body: body.value });
      return [`The broker confirmed ${plural(sent, "message")}.`, ...notices].join("\n");
    },
  });
}
