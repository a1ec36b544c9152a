// The parts of the Fetch standard that need no streams. A request blocks until its whole answer is in.
import { send } from "./capabilities.ts";
import { asBytes, decode, encode, type Field, isBinary, Op, Part, readBytes, readFields } from "./host.ts";

type HeadersInit = Iterable<Field> | Record<string, string>;
type Bytes = Uint8Array<ArrayBuffer>;

export class Headers {
  #values = new Map<string, string[]>();

  constructor(init: HeadersInit = {}) {
    for (const [name, value] of Symbol.iterator in init ? init : Object.entries(init)) this.append(name, value);
  }

  append(name: string, value: string): void {
    const key = name.toLowerCase();
    this.#values.set(key, [...(this.#values.get(key) ?? []), String(value).trim()]);
  }

  set(name: string, value: string): void {
    this.delete(name);
    this.append(name, value);
  }

  get(name: string): string | null {
    return this.#values.get(name.toLowerCase())?.join(", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  has(name: string): boolean {
    return this.#values.has(name.toLowerCase());
  }

  delete(name: string): void {
    this.#values.delete(name.toLowerCase());
  }

  *entries(): Generator<Field> {
    for (const name of [...this.#values.keys()].sort()) {
      for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name) ?? ""]) yield [name, value];
    }
  }

  *keys(): Generator<string> {
    for (const [name] of this) yield name;
  }

  *values(): Generator<string> {
    for (const [, value] of this) yield value;
  }

  forEach(visit: (value: string, name: string, headers: Headers) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  [Symbol.iterator](): Generator<Field> {
    return this.entries();
  }
}

class Body {
  readonly headers: Headers;
  protected readonly content: Bytes;

  constructor(body: unknown, headers?: HeadersInit) {
    this.headers = new Headers(headers);
    this.content = isBinary(body) ? asBytes(body).slice() : encode(String(body ?? ""));
    if (body == null || isBinary(body) || this.headers.has("content-type")) return;
    const form = Object.prototype.toString.call(body).endsWith("SearchParams]");
    this.headers.set("content-type", `${form ? "application/x-www-form-urlencoded" : "text/plain"};charset=UTF-8`);
  }

  async bytes(): Promise<Bytes> {
    return this.content;
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return this.content.buffer;
  }

  async text(): Promise<string> {
    return decode(this.content).replace(/^\ufeff/, "");
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }
}

type RequestInit = { method?: string; headers?: HeadersInit; body?: unknown; redirect?: string; signal?: AbortSignal };

export class Request extends Body {
  readonly url: string;
  readonly method: string;
  readonly redirect = "follow";
  readonly signal?: AbortSignal;

  constructor(input: unknown, init: RequestInit = {}) {
    const base = input instanceof Request ? input : undefined;
    super(init.body ?? base?.content, init.headers ?? base?.headers);
    if ((init.redirect ?? "follow") !== "follow") throw new TypeError("the host always follows redirects");
    this.url = base?.url ?? String(input);
    this.method = (init.method ?? base?.method ?? "GET").toUpperCase();
    this.signal = init.signal ?? base?.signal;
  }

  clone(): Request {
    return new Request(this);
  }
}

type ResponseInit = { status?: number; statusText?: string; headers?: HeadersInit };

export class Response extends Body {
  readonly status: number;
  readonly statusText: string;
  url = "";

  constructor(body?: unknown, init: ResponseInit = {}) {
    super(body, init.headers);
    this.status = init.status ?? 200;
    this.statusText = init.statusText ?? "";
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  clone(): Response {
    return Object.assign(new Response(this.content, this), { url: this.url });
  }
}

export async function fetch(input: unknown, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  const body = await request.bytes();
  request.signal?.throwIfAborted();
  const status = send(Op.Http, { method: request.method, url: request.url }, [...request.headers], body);
  const response = new Response(readBytes(Part.Reply), { status, headers: readFields(Part.ReplyHeaders) });
  response.url = request.url;
  return response;
}

Object.assign(globalThis, { fetch, Headers, Request, Response });
