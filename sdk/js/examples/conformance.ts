// The handler that the conformance kit drives: see docs/handlers/conformance.md.
import { DeadLetter, Drop, HostError, kv, type Message, publish, Retry } from "wasmworker";

let count = 100;

export default async function (m: Message): Promise<unknown> {
  const lines = (...values: unknown[]): string => values.map((value) => `${value}\n`).join("");
  const { scenario, url = "", name = "" } = m.headers;
  switch (scenario) {
    case "echo":
      return m.bytes();
    case "metadata":
      m.write(lines(m.id, m.correlationId, m.traceId, m.queue, m.exchange, m.routingKey, m.contentType));
      m.write(lines(m.attempt, m.enqueuedAt?.getTime() ?? 0, m.deadline.getTime()));
      return lines(...Object.entries(m.headers).map((header) => header.join("=")));
    case "retry":
      throw new Retry("", m.text());
    case "retry-after":
      throw new Retry("Busy", m.text(), { delayMs: 1500 });
    case "dead-letter":
      throw new DeadLetter("Unwanted", m.text());
    case "drop":
      throw new Drop("Stale", m.text());
    case "panic":
      throw new Error(m.text());
    case "log":
      for (const log of [console.debug, console.log, console.warn, console.error]) log(m.text());
      return;
    case "count":
      return lines(++count);
    case "random":
      return lines(Math.random());
    case "clock":
      return lines(Date.now());
    case "env":
      return lines(process.env[m.text()] ?? "");
    case "http":
      try {
        const response = await fetch(url, { method: "PUT", headers: { "x-question": "why" }, body: m.bytes() });
        m.write(lines(response.status, response.headers.get("x-answer")));
        return await response.arrayBuffer();
      } catch (error) {
        if (!(error instanceof HostError)) throw error;
        return lines({ Denied: -1, Invalid: -2, TooLarge: -3, Failed: -4 }[error.kind], error.message);
      }
    case "kv-get":
      return kv.getBytes("key") ?? "absent";
    case "kv-set":
      return kv.set("key", m.bytes());
    case "kv-add":
      return lines(kv.add("key", m.bytes(), { ttlMs: 60_000 }));
    case "kv-delete":
      return kv.delete("key");
    case "publish":
      publish({ queue: "next", body: m.bytes() });
      return publish({
        exchange: "events",
        routingKey: "a.b",
        correlationId: "thread",
        contentType: "text/plain",
        priority: 7,
        delayMs: 2500,
        headers: { [name]: "blue" },
        body: m.bytes(),
      });
    default:
      throw new DeadLetter("UnknownScenario", scenario);
  }
}
