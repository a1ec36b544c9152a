// A dead-letter queue admits one reader at a time, so this page's own looks take turns.

import { ApiError } from "./api.js";
import { sleep } from "./poll.js";

/** @type {Promise<unknown>} */
let last = Promise.resolve();

/**
 * Runs a look after those before it. One that was broken off holds the queue a moment longer, so
 * "busy" is believed only the third time.
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} look
 * @returns {Promise<T>}
 */
export function inTurn(signal, look) {
  const turn = last.then(async () => {
    for (let tries = 1; ; tries++) {
      signal.throwIfAborted();
      try {
        return await look();
      } catch (error) {
        if (tries === 3 || !(error instanceof ApiError && error.busy)) throw error;
        await sleep(400 * tries, signal);
      }
    }
  });
  last = turn.catch(() => {}); // its caller hears of it
  return turn;
}
