// Runs a built module in Node, with fakes for the capabilities, so that a test meets the real engine.
// It serves any reactor that needs no files.
import { randomFillSync } from "node:crypto";
import { readFileSync } from "node:fs";

/**
 * @typedef {Record<string, string>} Fields
 * @typedef {{ method: string, url: string, headers: Fields, body: string }} Request
 * @typedef {{ status?: number, headers?: Fields, body?: string }} Response
 *
 * @typedef {object} Options Stands in for a worker and a message. Publishing is always allowed.
 * @property {string} [module] Default: handler.wasm.
 * @property {string} [id]
 * @property {string} [correlationId]
 * @property {string} [traceId]
 * @property {string} [queue]
 * @property {string} [exchange]
 * @property {string} [routingKey]
 * @property {string} [contentType]
 * @property {number} [attempt]
 * @property {Date} [enqueuedAt]
 * @property {Fields} [headers]
 * @property {Fields} [env]
 * @property {Map<string, string>} [kv] The store, in which nothing expires. Without one, its use is denied.
 * @property {(request: Request) => Response} [http] Answers requests. Without it, they are denied.
 *
 * @typedef {object} Result As in a worker, only an ack has output or publishes.
 * @property {string} verdict ack, retry, dead_letter, drop or crash.
 * @property {string} reason
 * @property {string} description
 * @property {number} retryAfterMs
 * @property {string} output
 * @property {Fields[]} published Each has its body, its headers, and arguments such as ":queue".
 * @property {string[]} logs
 */

/** @param {Fields} fields */
function encodeFields(fields) {
  const texts = Object.entries(fields).flat();
  return Buffer.concat(texts.flatMap((text) => [number(Buffer.byteLength(text)).subarray(0, 4), Buffer.from(text)]));
}

/** @param {Buffer} list */
function decodeFields(list) {
  let at = 0;
  const next = () => {
    const start = at + 4;
    at = start + list.readUInt32LE(at);
    return list.toString("utf8", start, at);
  };
  /** @type {Fields} */
  const fields = {};
  while (at < list.length) fields[next()] = next();
  return fields;
}

/** @param {number} n */
const number = (n) => Buffer.from(BigInt64Array.of(BigInt(n)).buffer);

/**
 * Handles one message on a new instance.
 * @param {unknown} payload Text or bytes; anything else is given as JSON.
 * @param {Options} [options]
 * @returns {Result}
 */
export function run(payload, options = {}) {
  const o = options;
  const body = typeof payload === "string" || payload instanceof Uint8Array ? payload : JSON.stringify(payload);
  const parts = [
    ...[body, o.id, o.correlationId, o.traceId, o.queue],
    ...[o.attempt ?? 1, o.enqueuedAt?.getTime() ?? 0, Date.now() + 30_000].map(number),
    ...[encodeFields(o.headers ?? {}), o.exchange, o.routingKey, o.contentType, "", ""],
  ].map((part) => Buffer.from(part ?? ""));
  const environ = Object.entries(o.env ?? {}).map(([name, value]) => Buffer.from(`${name}=${value}\0`));
  /** @type {Result} */
  const result = {
    verdict: "crash",
    reason: "",
    description: "",
    retryAfterMs: 0,
    output: "",
    published: [],
    logs: [],
  };
  /** @type {Buffer[]} */
  const output = [];
  let skipped = 0n; // nanoseconds: a sleep moves the clocks on, and takes no time

  /** @type {(at: number, size: number) => Buffer} */
  const view = (at, size) => Buffer.from(memory.buffer, at, size);
  /** @type {(at: number, size: number) => string} */
  const text = (at, size) => view(at, size).toString();
  /** @type {(status: number, text: string) => number} */
  const reply = (status, text) => {
    parts[12] = Buffer.from(text);
    return status;
  };
  /** @type {(call: (kv: Map<string, string>, key: string, value: string) => unknown) => Import} */
  const withKv =
    (call) =>
    (key, keySize, value = 0, valueSize = 0) =>
      o.kv
        ? Number(Boolean(call(o.kv, text(key, keySize), text(value, valueSize))))
        : reply(-1, "key-value is denied: give run the option kv, and set allow.kv in the config");

  /** @typedef {(...args: number[]) => unknown} Import */
  /** @type {Record<string, Import>} */
  const abi = {
    read(part, at, cap) {
      parts[part]?.copy(view(at, cap));
      return parts[part]?.length ?? -1;
    },
    explain: (at, size, textAt, textSize) =>
      Object.assign(result, { reason: text(at, size), description: text(textAt, textSize) }),
    write: (at, size) => output.push(Buffer.from(view(at, size))),
    retry_after: (ms) => Object.assign(result, { retryAfterMs: Number(ms) }),
    log: (_level, at, size) => result.logs.push(text(at, size)),
    http(at, size, bodyAt, bodySize) {
      if (!o.http) return reply(-1, "HTTP is denied: give run the option http, and set allow.http in the config");
      const { ":method": method = "GET", ":url": url, ...headers } = decodeFields(view(at, size));
      const response = o.http({ method, url, headers, body: text(bodyAt, bodySize) });
      parts[13] = encodeFields(Object.fromEntries(new Headers(response.headers)));
      return reply(response.status ?? 200, response.body ?? "");
    },
    publish(at, size, bodyAt, bodySize) {
      result.published.push({ ...decodeFields(view(at, size)), body: text(bodyAt, bodySize) });
      return 0;
    },
    kv_get: withKv((kv, key) => reply(Number(kv.has(key)), kv.get(key) ?? "")),
    kv_set: withKv((kv, key, value) => !kv.set(key, value)),
    kv_add: withKv((kv, key, value) => !kv.has(key) && kv.set(key, value)),
    kv_delete: withKv((kv, key) => kv.delete(key) && false),
  };
  /** @type {Record<string, Import>} */
  const wasi = {
    clock_time_get(_clock, _precision, at) {
      view(at, 8).writeBigInt64LE(BigInt(Date.now()) * 1_000_000n + skipped);
    },
    poll_oneoff(subscription) {
      skipped += view(subscription, 48).readBigInt64LE(24);
    },
    random_get(at, size) {
      randomFillSync(view(at, size));
    },
    environ_sizes_get(count, size) {
      view(count, 4).writeUInt32LE(environ.length);
      view(size, 4).writeUInt32LE(Buffer.concat(environ).length);
    },
    environ_get(starts, at) {
      environ.reduce((next, pair, i) => {
        view(starts + 4 * i, 4).writeUInt32LE(next);
        return next + pair.copy(view(next, pair.length));
      }, at);
    },
  };
  const unsupported = () => 52; // ENOSYS
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(o.module ?? "handler.wasm")), {
    wasmworker_v1: abi,
    wasi_snapshot_preview1: new Proxy(wasi, { get: (_, name) => wasi[String(name)] ?? unsupported }),
  });
  const memory = /** @type {WebAssembly.Memory} */ (exports.memory);
  const { _initialize, wasmworker_handle_v1 } = /** @type {Record<string, Import>} */ (exports);
  try {
    _initialize?.();
    const verdict = Number(wasmworker_handle_v1(parts[0].length));
    result.verdict = ["ack", "retry", "dead_letter", "drop"][verdict - 1] ?? "crash";
  } catch (error) {
    if (!(error instanceof WebAssembly.RuntimeError)) throw error;
    result.reason = "Trap";
    result.description ||= error.message;
  }
  if (result.verdict !== "ack") return { ...result, published: [] };
  return { ...result, output: Buffer.concat(output).toString() };
}
