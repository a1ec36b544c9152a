// The handler that the conformance kit drives: see docs/handlers/conformance.md.
import {
  ack,
  deadLetter,
  drop,
  env,
  handle,
  kv,
  Message,
  Publication,
  Reply,
  Request,
  retry,
  Verdict,
} from "./wasmworker";

let count = 100;

handle((m: Message): Verdict => {
  const scenario = m.headers.get("scenario");
  if (scenario === "retry") return retry("", m.text());
  if (scenario === "retry-after") return retry("Busy", m.text(), 1500);
  if (scenario === "dead-letter") return deadLetter("Unwanted", m.text());
  if (scenario === "drop") return drop("Stale", m.text());
  if (scenario === "panic") throw new Error(m.text());
  if (scenario === "kv-set") return settle(kv.set("key", m.bytes()));
  if (scenario === "kv-delete") return settle(kv.remove("key"));
  if (scenario === "publish") return publish(m);

  if (scenario === "echo") m.write(m.bytes());
  else if (scenario === "count") m.write(`${++count}\n`);
  else if (scenario === "random") m.write(`${Math.random()}\n`);
  else if (scenario === "clock") m.write(`${Date.now()}\n`);
  else if (scenario === "env") m.write(`${env(m.text())}\n`);
  else if (scenario === "metadata") {
    m.write([m.id, m.correlationId, m.traceId, m.queue, m.exchange, m.routingKey, m.contentType].join("\n"));
    m.write(`\n${m.attempt}\n${m.enqueuedAt}\n${m.deadline}\n`);
    m.write(m.headers.fields.map<string>((field) => `${field.name}=${field.value}\n`).join(""));
  } else if (scenario === "log") {
    console.debug(m.text());
    console.log(m.text());
    console.warn(m.text());
    console.error(m.text());
  } else if (scenario === "http") {
    const request = new Request("PUT", m.headers.get("url"));
    request.headers.add("x-question", "why");
    const response = request.send(m.bytes());
    m.write(`${response.status}\n${response.failed ? response.text() : response.headers.get("x-answer")}\n`);
    if (!response.failed) m.write(response.body);
  } else if (scenario === "kv-get") {
    const found = kv.get("key");
    m.write(found.yes ? found.body : String.UTF8.encode("absent"));
    return settle(found);
  } else if (scenario === "kv-add") {
    const added = kv.add("key", m.bytes(), 60000);
    m.write(`${added.yes}\n`);
    return settle(added);
  } else return deadLetter("UnknownScenario", scenario);
  return ack();
});

function publish(m: Message): Verdict {
  const first = Publication.toQueue("next").publish(m.bytes());
  if (first.failed) return first.retry();
  const event = Publication.toExchange("events", "a.b");
  event.correlationId = "thread";
  event.contentType = "text/plain";
  event.priority = 7;
  event.delayMs = 2500;
  event.headers.add(m.headers.get("name"), "blue");
  return settle(event.publish(m.bytes()));
}

function settle(reply: Reply): Verdict {
  return reply.failed ? reply.retry() : ack();
}
