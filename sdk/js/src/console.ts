import { call, Op } from "./host.ts";

/** Puts any value into words, without throwing. */
export function show(value: unknown): string {
  try {
    if (value instanceof Error) {
      const cause = value.cause === undefined ? "" : `\ncaused by ${show(value.cause)}`;
      return `${value}\n${value.stack ?? ""}`.trimEnd() + cause;
    }
    return typeof value === "object" ? JSON.stringify(value, plain) : String(value);
  } catch {
    return Object.prototype.toString.call(value); // it contains itself
  }
}

function plain(_name: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...value];
  return typeof value === "bigint" || value instanceof Error ? String(value) : value;
}

const logger =
  (level: number) =>
  (...values: unknown[]): void => {
    if (typeof values[0] === "string" && values.length > 1) {
      const next = (mark: string): string => (mark === "%%" ? "%" : values.length > 0 ? show(values.shift()) : mark);
      values.unshift(String(values.shift()).replace(/%[sdifjoO%]/g, next));
    }
    call(Op.Log, values.map(show).join(" "), "", level);
  };

export const console = {
  trace: logger(0),
  debug: logger(0),
  log: logger(1),
  info: logger(1),
  dir: logger(1),
  table: logger(1),
  warn: logger(2),
  error: logger(3),
  assert(truth: unknown, ...values: unknown[]): void {
    if (!truth) console.error("Assertion failed", ...values);
  },
};
