import * as abi from "./wasmworker_v1";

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
  Headers,
  Exchange,
  RoutingKey,
  ContentType,
  Reply,
  ReplyHeaders,
}

/** 16 bytes for the results of host calls. */
export const scratch = memory.data(16, 8);

export function readBytes(part: Part): ArrayBuffer {
  const data = new ArrayBuffer(max(abi.read(part, 0, 0), 0));
  abi.read(part, changetype<usize>(data), data.byteLength);
  return data;
}

export function readText(part: Part): string {
  return String.UTF8.decode(readBytes(part));
}

export function readNumber(part: Part): i64 {
  return abi.read(part, scratch, 8) === 8 ? load<i64>(scratch) : 0;
}

/** Takes a string, as UTF-8, or an ArrayBuffer. */
export function bytesOf<T>(data: T): ArrayBuffer {
  if (isString<T>()) return String.UTF8.encode(changetype<string>(data), false, String.UTF8.ErrorMode.REPLACE);
  if (data instanceof ArrayBuffer) return data;
  else ERROR("expected a string or an ArrayBuffer");
  return unreachable();
}

export function explain(reason: string, description: string): void {
  const name = bytesOf(reason);
  const text = bytesOf(description);
  abi.explain(name, name.byteLength, text, text.byteLength);
}

export function logLine(level: i32, line: string): void {
  const text = bytesOf(line);
  abi.log(level, text, text.byteLength);
}
