import { decodeFields, encodeFields, Field, Headers } from "./fields";
import { bytesOf, Part, readBytes } from "./host";
import { retry, Verdict } from "./verdict";
import * as abi from "./wasmworker_v1";

/** The ways in which a capability call fails. After Failed, a later try may work. */
export enum Status {
  Denied = -1,
  Invalid = -2,
  TooLarge = -3,
  Failed = -4,
}

/** The outcome of a capability call. */
export class Reply {
  constructor(
    /** A {@link Status} if the call failed. Otherwise an HTTP status code, or 1 for yes and 0 for no. */
    public status: i32,
    /** The response's body, the key's value, or the cause of the failure. */
    public body: ArrayBuffer = readBytes(Part.Reply),
  ) {}

  get failed(): bool {
    return this.status < 0;
  }

  /** Whether kv.get found the key, or kv.add set it. */
  get yes(): bool {
    return this.status === 1;
  }

  text(): string {
    return String.UTF8.decode(this.body);
  }

  /** The usual verdict after a failure: `if (reply.failed) return reply.retry();` */
  retry(): Verdict {
    return retry("", this.text());
  }
}

/**
 * A store private to the worker, granted by allow.kv. A change takes effect at once, whatever the
 * verdict turns out to be. A value is a string or an ArrayBuffer. A ttlMs of 0 never expires.
 */
export namespace kv {
  export function get(key: string): Reply {
    const name = bytesOf(key);
    return new Reply(abi.kv_get(name, name.byteLength));
  }

  export function set<T>(key: string, value: T, ttlMs: i64 = 0): Reply {
    const name = bytesOf(key);
    const bytes = bytesOf(value);
    return new Reply(abi.kv_set(name, name.byteLength, bytes, bytes.byteLength, ttlMs));
  }

  /** Sets a key only if it is absent. */
  export function add<T>(key: string, value: T, ttlMs: i64 = 0): Reply {
    const name = bytesOf(key);
    const bytes = bytesOf(value);
    return new Reply(abi.kv_add(name, name.byteLength, bytes, bytes.byteLength, ttlMs));
  }

  export function remove(key: string): Reply {
    const name = bytesOf(key);
    return new Reply(abi.kv_delete(name, name.byteLength));
  }
}

class Call {
  headers: Headers = new Headers();
  private args: Field[] = [];

  protected argument(name: string, value: string): void {
    if (value !== "") this.args.push(new Field(name, value));
  }

  /** Returns null if the host would take a header for an argument, which could redirect the call. */
  protected encode(): ArrayBuffer | null {
    const args = this.args.splice(0);
    if (this.headers.fields.some((field) => field.name.startsWith(":"))) return null;
    return encodeFields(args.concat(this.headers.fields));
  }
}

const FORGED = "a header's name cannot start with a colon";

/** Its headers' names are in lower case. */
export class Response extends Reply {
  headers: Headers = decodeFields(readBytes(Part.ReplyHeaders));
}

/** An HTTP request to an origin in allow.http. */
export class Request extends Call {
  constructor(
    public method: string,
    public url: string,
  ) {
    super();
  }

  /** Makes the request, with a string or an ArrayBuffer as its body. No status code counts as failed. */
  send<T>(body: T): Response {
    this.argument(":method", this.method);
    this.argument(":url", this.url);
    const fields = this.encode();
    if (!fields) return new Response(Status.Invalid, bytesOf(FORGED));
    const bytes = bytesOf(body);
    return new Response(abi.http(fields, fields.byteLength, bytes, bytes.byteLength));
  }
}

/** A message for a queue, or else for an exchange, in allow.publish. */
export class Publication extends Call {
  queue: string = "";
  exchange: string = "";
  routingKey: string = "";
  /** By default, that of the message being handled. */
  correlationId: string = "";
  contentType: string = "";
  priority: u8 = 0;
  delayMs: i64 = 0;

  static toQueue(queue: string): Publication {
    const publication = new Publication();
    publication.queue = queue;
    return publication;
  }

  static toExchange(exchange: string, routingKey: string): Publication {
    const publication = new Publication();
    publication.exchange = exchange;
    publication.routingKey = routingKey;
    return publication;
  }

  /** Queues a string or an ArrayBuffer, to be sent only if the message is acknowledged. */
  publish<T>(body: T): Reply {
    this.argument(":queue", this.queue);
    this.argument(":exchange", this.exchange);
    this.argument(":routing-key", this.routingKey);
    this.argument(":correlation-id", this.correlationId);
    this.argument(":content-type", this.contentType);
    this.argument(":priority", this.priority.toString());
    this.argument(":delay-ms", this.delayMs.toString());
    const fields = this.encode();
    if (!fields) return new Reply(Status.Invalid, bytesOf(FORGED));
    const bytes = bytesOf(body);
    return new Reply(abi.publish(fields, fields.byteLength, bytes, bytes.byteLength));
  }
}
