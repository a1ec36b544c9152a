import { decodeFields, Headers } from "./fields";
import { bytesOf, Part, readBytes, readNumber, readText, scratch } from "./host";
import { Json } from "./json";
import { Verdict } from "./verdict";
import * as wasi from "./wasi_snapshot_preview1";
import * as abi from "./wasmworker_v1";

export let registered = (_message: Message): Verdict => {
  throw new Error("no handler is registered: call handle() at the top level");
};

/** Makes a function the module's handler. Call it once, at the top level. */
export function handle(handler: (message: Message) => Verdict): void {
  registered = handler;
  __collect(); // or every message would collect what the top level left
}

/** Returns a value of the worker's env or secrets, or "". */
export function env(name: string): string {
  wasi.environ_sizes_get(scratch, scratch + 4);
  const text = new ArrayBuffer(load<i32>(scratch + 4));
  wasi.environ_get(new ArrayBuffer(load<i32>(scratch) * 4), text);
  const pairs = String.UTF8.decode(text).split("\0");
  for (let i = 0; i < pairs.length; i++) {
    if (pairs[i].startsWith(`${name}=`)) return pairs[i].slice(name.length + 1);
  }
  return "";
}

/** The message being handled. Text that it lacks is empty. Times are milliseconds since 1970. */
export class Message {
  /** The payload, byte for byte. */
  bytes(): ArrayBuffer {
    return readBytes(Part.Payload);
  }

  text(): string {
    return readText(Part.Payload);
  }

  /** The payload as JSON. Look at its `error` once you have read what you need. */
  json(): Json {
    return Json.parse(this.text());
  }

  /** Appends a string or an ArrayBuffer to the output, which leaves the host only with an ack. */
  write<T>(output: T): void {
    const bytes = bytesOf(output);
    abi.write(bytes, bytes.byteLength);
  }

  /** The message's id, which its retries keep. */
  get id(): string {
    return readText(Part.Id);
  }

  get correlationId(): string {
    return readText(Part.CorrelationId);
  }

  get traceId(): string {
    return readText(Part.TraceId);
  }

  get queue(): string {
    return readText(Part.Queue);
  }

  /** The exchange to which the message was first published. */
  get exchange(): string {
    return readText(Part.Exchange);
  }

  /** The key with which the message was first published. */
  get routingKey(): string {
    return readText(Part.RoutingKey);
  }

  get contentType(): string {
    return readText(Part.ContentType);
  }

  /** The number of this run, from 1. */
  get attempt(): i64 {
    return readNumber(Part.Attempt);
  }

  /** When the message was sent, or 0 if that is unknown. */
  get enqueuedAt(): i64 {
    return readNumber(Part.EnqueuedAt);
  }

  /** The earliest time at which the host may stop the handler. */
  get deadline(): i64 {
    return readNumber(Part.Deadline);
  }

  get headers(): Headers {
    return decodeFields(readBytes(Part.Headers));
  }
}
