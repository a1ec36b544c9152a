import { Retry } from "./failure.ts";
import { call, type Data, encodeFields, type Field, Op, Part, readBytes, readText, serialize } from "./host.ts";

/** A capability call that failed. Left uncaught, it retries the message. */
export class HostError extends Retry {
  /** After Failed, a later try may work. */
  readonly kind: "Denied" | "Invalid" | "TooLarge" | "Failed";

  constructor(kind: HostError["kind"], cause: string) {
    super(kind, cause);
    this.kind = kind;
  }
}

function check(status: number): number {
  if (status >= 0) return status;
  throw new HostError((["Denied", "Invalid", "TooLarge"] as const)[-status - 1] ?? "Failed", readText(Part.Reply));
}

/** Makes a call that takes arguments, headers and a body. */
export function send(op: Op, args: Record<string, string | number | undefined>, headers: Field[], body: Data): number {
  // The host would take it for an argument, so a forwarded header could redirect the call.
  const forged = headers.find(([name]) => name.startsWith(":"));
  if (forged) throw new HostError("Invalid", `a header's name cannot start with a colon: ${forged[0]}`);
  const given = Object.entries(args).flatMap(([name, value]): Field[] => (value ? [[`:${name}`, `${value}`]] : []));
  return check(call(op, encodeFields([...given, ...headers]), body));
}

type Expiry = { ttlMs?: number };

/**
 * A store private to the worker, granted by allow.kv. A change takes effect at once, whatever the
 * verdict turns out to be. A value is text or bytes; anything else is stored as JSON.
 */
export const kv = {
  get(key: string): string | undefined {
    return check(call(Op.KvGet, key)) ? readText(Part.Reply) : undefined;
  },

  getBytes(key: string): Uint8Array | undefined {
    return check(call(Op.KvGet, key)) ? readBytes(Part.Reply) : undefined;
  },

  set(key: string, value: unknown, { ttlMs = 0 }: Expiry = {}): void {
    check(call(Op.KvSet, key, serialize(value), Math.ceil(ttlMs)));
  },

  /** Sets a key only if it is absent, and returns whether it did. */
  add(key: string, value: unknown, { ttlMs = 0 }: Expiry = {}): boolean {
    return check(call(Op.KvAdd, key, serialize(value), Math.ceil(ttlMs))) === 1;
  },

  delete(key: string): void {
    check(call(Op.KvDelete, key));
  },
};

/** A message for a queue, or else for an exchange. */
export interface Publication {
  queue?: string;
  exchange?: string;
  routingKey?: string;
  /** By default, that of the message being handled. */
  correlationId?: string;
  contentType?: string;
  priority?: number;
  delayMs?: number;
  headers?: Record<string, string>;
  /** Text or bytes; anything else is sent as JSON. */
  body: unknown;
}

/** Queues a message, to be sent only if this one is acknowledged. allow.publish grants it. */
export function publish(p: Publication): void {
  const args = {
    queue: p.queue,
    exchange: p.exchange,
    "routing-key": p.routingKey,
    "correlation-id": p.correlationId,
    "content-type": p.contentType,
    priority: p.priority,
    "delay-ms": Math.ceil(p.delayMs ?? 0),
  };
  send(Op.Publish, args, Object.entries(p.headers ?? {}), serialize(p.body));
}
