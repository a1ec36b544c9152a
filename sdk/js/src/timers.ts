import { call, Op } from "./host.ts";

type Callback = (...args: unknown[]) => void;

/** In the order of their making, which breaks ties. */
const timers = new Map<number, { due: number; every?: number; run: () => void }>();
let lastId = 0;

export function setTimeout(callback: Callback, ms = 0, ...args: unknown[]): number {
  timers.set(++lastId, { due: performance.now() + (ms > 0 ? Number(ms) : 0), run: () => callback(...args) });
  return lastId;
}

export function setInterval(callback: Callback, ms = 0, ...args: unknown[]): number {
  const every = ms > 1 ? Number(ms) : 1;
  timers.set(++lastId, { due: performance.now() + every, every, run: () => callback(...args) });
  return lastId;
}

export function clearTimeout(id: number): void {
  timers.delete(id);
}

/** Waits for the earliest timer and runs it, with any others that are due. Returns false if there is none. */
export function runTimers(): boolean {
  let due = Number.POSITIVE_INFINITY;
  for (const timer of timers.values()) due = Math.min(due, timer.due);
  if (due === Number.POSITIVE_INFINITY) return false;
  const wait = due - performance.now();
  if (wait > 0) call(Op.Sleep, "", "", Math.ceil(wait * 1000));
  const now = Math.max(due, performance.now());
  for (const [id, timer] of [...timers].filter(([, t]) => t.due <= now).sort(([, a], [, b]) => a.due - b.due)) {
    if (!timers.has(id)) continue;
    if (timer.every) timer.due = now + timer.every;
    else timers.delete(id);
    timer.run();
    call(Op.RunJobs);
  }
  return true;
}
