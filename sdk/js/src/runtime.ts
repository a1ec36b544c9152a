// What runs around a handler: the globals, and the event loop.
import { console, show } from "./console.ts";
import { Failure, Retry } from "./failure.ts";
import { call, Op } from "./host.ts";
import { type Handler, Message } from "./message.ts";
import { crypto, emptyPool, random, usedCrypto } from "./random.ts";
import { clearTimeout, runTimers, setInterval, setTimeout } from "./timers.ts";

/** The events that glue.wat sends. */
enum Event {
  Initialize,
  Message,
  Rejected,
  RejectionHandled,
}

const ack = 1;
const unhandled = new Map<unknown, unknown>();
let handler: Handler;

export function register(exported: Handler): void {
  if (typeof exported !== "function") throw new TypeError("the default export must be a function");
  handler = exported;
}

/** Runs jobs and timers until a promise settles, and returns its value. Timers that remain never fire. */
function wait(promise: unknown): unknown {
  let outcome: { value?: unknown; error?: unknown } | undefined;
  Promise.resolve(promise).then(
    (value) => {
      outcome = { value };
    },
    (error) => {
      outcome = { error };
    },
  );
  call(Op.RunJobs);
  while (!outcome && unhandled.size === 0) {
    if (!runTimers()) throw new Error("the handler waits for a promise that nothing will settle");
  }
  if (outcome && "error" in outcome) throw outcome.error;
  // To acknowledge after a forgotten await had failed would lose that work.
  if (unhandled.size > 0) throw unhandled.values().next().value;
  return outcome?.value;
}

function handle(): number {
  const message = new Message();
  try {
    const output = wait(handler(message));
    if (output !== undefined) message.write(output);
    return ack;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    call(Op.Explain, String(error.reason), error.message);
    if (error instanceof Retry) call(Op.RetryAfter, "", "", Math.ceil(error.delayMs));
    return error.verdict;
  } finally {
    if (unhandled.size > 0) unhandled.clear();
  }
}

/** Returns 1 if every message may start from the state that this leaves. */
function initialize(module: unknown): number {
  wait(module);
  // The engine makes each built-in function when it is first used.
  wait((async () => JSON.stringify(JSON.parse('{"a":[1,"b"]}')))());
  emptyPool();
  // A library may have kept such bytes to hand out later, and every message would get the same.
  return usedCrypto ? 0 : 1;
}

function onEvent(event: Event, a: unknown, b: unknown): number {
  try {
    if (event === Event.Message) return handle();
    if (event === Event.Initialize) return initialize(a);
    if (event === Event.Rejected) unhandled.set(a, b);
    else unhandled.delete(a);
    return 0;
  } catch (error) {
    call(Op.Explain, "", show(error));
    return call(Op.Crash);
  }
}

const pairs = call<string>(Op.Environ).matchAll(/([^=\0]*)=([^\0]*)/g);

Math.random = random;
Object.assign(globalThis, {
  __wasmworker_event: onEvent,
  self: globalThis,
  process: { env: Object.fromEntries([...pairs].map(([, name, value]) => [name, value])) },
  console,
  crypto,
  ...{ setTimeout, setInterval, clearTimeout, clearInterval: clearTimeout },
});
