// The one poll of the workers that all views share, and the rates that come from its differences.

/** @import {Status} from "./types.js" */
import { list } from "./api.js";
import { poll } from "./poll.js";

/** @typedef {{time: number, span: number, acknowledged: number, failed: number, runs: number, seconds: number}} Sample */

/** How many milliseconds of samples are kept. */
export const memory = 300_000;

export const pulse = {
  /** @type {Status[] | undefined} */
  workers: undefined,
  /** @type {unknown} why the latest poll failed */
  error: undefined,
  /** @type {Sample[]} */
  total: [],
  /** Polls at once, as after a change. */
  now: () => {},
};

/** @type {Map<string, {status: Status, sampled: Status, samples: Sample[]}>} */
let known = new Map();
let polledAt = Number.NaN;
const changes = new EventTarget();

/** @param {string} worker */
export const statusOf = (worker) => known.get(worker)?.status;

/** @param {string} worker */
export const samplesOf = (worker) => known.get(worker)?.samples ?? [];

/** @param {Status} status */
const failures = (status) => status.requeued + status.dead_lettered + status.dropped;

/**
 * @param {Sample[]} samples
 * @param {Sample} sample
 */
const extend = (samples, sample) => [...samples.filter((old) => old.time > sample.time - memory), sample];

/** @param {Status[]} workers */
function record(workers) {
  const time = Date.now();
  const span = (time - polledAt) / 1000;
  // A poll hard on the heels of another would draw a spike. The first has no span, and is neither.
  const early = span < 1;
  const due = span >= 1;
  const total = { time, span, acknowledged: 0, failed: 0, runs: 0, seconds: 0 };
  const before = known;
  known = new Map();
  for (const status of workers) {
    const old = before.get(status.worker);
    let samples = old?.samples ?? [];
    if (old && due) {
      const gain = {
        acknowledged: status.acknowledged - old.sampled.acknowledged,
        failed: failures(status) - failures(old.sampled),
        runs: status.runs - old.sampled.runs,
        seconds: status.seconds - old.sampled.seconds,
      };
      // Counts start again with the host, and with a worker whose settings change.
      if (Object.values(gain).every((n) => n >= 0)) {
        samples = extend(samples, { time, span, ...gain });
        for (const key of /** @type {(keyof typeof gain)[]} */ (Object.keys(gain))) total[key] += gain[key];
      }
    }
    known.set(status.worker, { status, sampled: old && early ? old.sampled : status, samples });
  }
  if (due) pulse.total = extend(pulse.total, total);
  pulse.workers = workers;
  if (!early) polledAt = time;
}

/** @param {AbortSignal} signedOut */
export function startPulse(signedOut) {
  Object.assign(pulse, { workers: undefined, error: undefined, total: [] });
  known = new Map();
  polledAt = Number.NaN;
  pulse.now = poll(signedOut, async (signal) => {
    try {
      record(await list("/workers", { signal }));
      pulse.error = undefined;
    } catch (error) {
      if (signal.aborted) return 0;
      pulse.error = error;
      polledAt = Number.NaN;
    }
    changes.dispatchEvent(new Event("change"));
    return Math.max(2000, 10 * known.size); // each worker costs the broker two questions
  });
}

/**
 * Draws now, and after each poll.
 * @param {AbortSignal} signal
 * @param {() => void} draw
 */
export function watch(signal, draw) {
  changes.addEventListener("change", draw, { signal });
  draw();
}
