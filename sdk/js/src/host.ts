/** The ops of glue.wat, in the order of its branch table. */
export enum Op {
  ReadBytes,
  ReadText,
  Decode,
  Encode,
  Explain,
  Write,
  RetryAfter,
  Log,
  Http,
  Publish,
  KvGet,
  KvSet,
  KvAdd,
  KvDelete,
  Random,
  Environ,
  Sleep,
  RunJobs,
  Crash,
}

/** The parts of ABI v1. */
export enum Part {
  Payload,
  Id,
  CorrelationId,
  TraceId,
  Queue,
  Attempt,
  EnqueuedAt,
  Deadline,
  MessageHeaders,
  Exchange,
  RoutingKey,
  ContentType,
  Reply,
  ReplyHeaders,
}

/** Text, which travels as UTF-8, or bytes. */
export type Data = string | Uint8Array;

export type Field = [name: string, value: string];

declare function __wasmworker_call<T>(op: Op, a: Data, b: Data, n: number): T;

export function call<T = number>(op: Op, a: Data = "", b: Data = "", n = 0): T {
  return __wasmworker_call(op, checked(a), checked(b), n);
}

function checked(data: Data): Data {
  if (typeof data === "string") return data.toWellFormed();
  if (data instanceof Uint8Array) return data;
  throw new TypeError(`expected a string or a Uint8Array, not ${data === null ? "null" : typeof data}`);
}

export const readBytes = (part: Part): Uint8Array<ArrayBuffer> => __wasmworker_call(Op.ReadBytes, "", "", part);
export const readText = (part: Part): string => __wasmworker_call(Op.ReadText, "", "", part);
export const encode = (text: string): Uint8Array<ArrayBuffer> => call(Op.Encode, text);
export const decode = (bytes: Uint8Array): string => call(Op.Decode, bytes);

export function readNumber(part: Part): number {
  const { buffer } = readBytes(part);
  return buffer.byteLength === 8 ? Number(new DataView(buffer).getBigInt64(0, true)) : 0;
}

export function readFields(part: Part): Field[] {
  const list = readBytes(part);
  const view = new DataView(list.buffer);
  let at = 0;
  const next = (): string => {
    const start = at + 4;
    at = start + view.getUint32(at, true);
    return decode(list.subarray(start, at));
  };
  const fields: Field[] = [];
  while (at < list.length) fields.push([next(), next()]);
  return fields;
}

export function encodeFields(fields: Field[]): Uint8Array {
  const texts = fields.flat().map((text) => encode(String(text)));
  const list = new Uint8Array(texts.reduce((size, text) => size + 4 + text.length, 0));
  const view = new DataView(list.buffer);
  let at = 0;
  for (const text of texts) {
    view.setUint32(at, text.length, true);
    list.set(text, at + 4);
    at += 4 + text.length;
  }
  return list;
}

/** Views a buffer, or any view of one, as bytes. */
export function asBytes(source: ArrayBufferLike | ArrayBufferView): Uint8Array {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  return new Uint8Array(source);
}

export const isBinary = (value: unknown): value is ArrayBuffer | ArrayBufferView =>
  value instanceof ArrayBuffer || ArrayBuffer.isView(value);

/** Leaves text and bytes as they are, and makes JSON of anything else. */
export function serialize(value: unknown): Data {
  if (typeof value === "string") return value;
  return isBinary(value) ? asBytes(value) : JSON.stringify(value);
}
