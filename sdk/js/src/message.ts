import { DeadLetter } from "./failure.ts";
import { call, Op, Part, readBytes, readFields, readNumber, readText, serialize } from "./host.ts";

/** What it returns, unless undefined, is appended to the output as by {@link Message.write}. */
export type Handler = (message: Message) => unknown;

/** The message being handled. Text that it lacks is empty. */
export class Message {
  /** The payload, byte for byte. */
  bytes(): Uint8Array<ArrayBuffer> {
    return readBytes(Part.Payload);
  }

  /** The payload as text. */
  text(): string {
    return readText(Part.Payload);
  }

  /** The payload as JSON. Any other is a dead letter with the reason InvalidPayload. */
  json<T = unknown>(): T {
    try {
      return JSON.parse(this.text());
    } catch (cause) {
      // A RangeError is nesting that is too deep. Any other, such as a lack of memory, is not the payload's fault.
      if (!(cause instanceof SyntaxError || cause instanceof RangeError)) throw cause;
      throw new DeadLetter("InvalidPayload", String(cause), { cause });
    }
  }

  /** Appends text, bytes, or any other value as JSON to the output, which leaves the host only with an ack. */
  write(output: unknown): void {
    call(Op.Write, serialize(output));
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
  get attempt(): number {
    return readNumber(Part.Attempt);
  }

  /** When the message was sent, if that is known. */
  get enqueuedAt(): Date | undefined {
    const ms = readNumber(Part.EnqueuedAt);
    return ms === 0 ? undefined : new Date(ms);
  }

  /** The earliest time at which the host may stop the handler. */
  get deadline(): Date {
    return new Date(readNumber(Part.Deadline));
  }

  /** The first value of each header, by its exact name. */
  get headers(): Record<string, string | undefined> {
    const headers: Record<string, string> = Object.create(null);
    for (const [name, value] of readFields(Part.MessageHeaders)) headers[name] ??= value;
    return headers;
  }
}
