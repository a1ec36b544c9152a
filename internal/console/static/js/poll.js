// Timing for whatever goes on asking the host. A hidden tab asks nothing and holds no connection.

/**
 * Waits, but no longer than the signal lasts.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export const sleep = (milliseconds, signal) =>
  new Promise((resolve) => {
    const timer = setTimeout(wake, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", wake);
    function wake() {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    }
  });

/**
 * Runs work again and again while the tab is in sight. The rest between two rounds is at least five
 * times what a round took, so a slow host is asked less.
 * @param {AbortSignal} left
 * @param {(signal: AbortSignal) => Promise<number>} work gives the least milliseconds of rest
 * @param {number} [longestRest]
 */
export function poll(left, work, longestRest = 30_000) {
  let spell = new AbortController();
  async function restart() {
    spell.abort();
    spell = new AbortController();
    const signal = AbortSignal.any([left, spell.signal]);
    while (!document.hidden && !signal.aborted) {
      const began = performance.now();
      const rest = await work(signal);
      await sleep(Math.min(Math.max(rest, 5 * (performance.now() - began)), longestRest), signal);
    }
  }
  document.addEventListener("visibilitychange", restart, { signal: left });
  restart();
  return restart;
}
