// Replay and discard: counted first, then confirmed, then shown as they go.

/** @import {Letter, Progress} from "../types.js" */
import { ApiError, list, path, stream } from "../api.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { count, plural } from "../format.js";
import { inTurn } from "../looks.js";
import { field, input, notice } from "../parts.js";
import { explain } from "../states.js";

/**
 * @param {string} name
 * @param {"replay" | "discard"} verb
 * @param {Record<string, unknown>} asked expect is the cursor of the letter that it must select
 * @param {AbortSignal} signal
 * @param {(progress: Progress) => void} [tell]
 * @returns {Promise<number>} how many letters it took
 */
export async function run(name, verb, { expect, ...asked }, signal, tell) {
  if (expect) {
    const { id, match, group, since, until, after } = /** @type {Record<string, string>} */ (asked);
    /** @type {Letter[]} */
    const [found] = await list(path`/workers/${name}/dead-letters`, { query: { id, match, group, since, until, after, limit: 1 }, signal });
    if (found?.cursor !== expect) return 0;
  }
  const json = Object.fromEntries(Object.entries(asked).filter(([, value]) => value !== "")); // the API refuses an empty condition
  for await (const progress of stream("POST", path`/workers/${name}/dead-letters/${verb}`, { json, signal })) {
    if (progress.finished) return progress.done;
    tell?.(progress);
  }
  throw new Error("The host stopped before the end. Nothing is lost; look at what is left.");
}

/**
 * @param {string} name
 * @param {"replay" | "discard"} verb
 * @param {object} selection
 */
export async function remove(name, verb, selection) {
  const replay = verb === "replay";
  const about = h("p", { role: "status" }, "Counting…");
  const rate = input("rate", { type: "number", min: 0.01, step: "any", placeholder: "no limit" });
  const pace = field("Letters a second", rate, "Keep this page open until it ends.");
  const bar = h("progress", { "aria-label": "Progress" });
  const closed = new AbortController();
  pace.hidden = true;

  const aside = h("div");
  let limit = 0;
  async function tally() {
    /** @param {Progress} progress */
    const tell = (progress) => {
      limit = progress.done;
    };
    try {
      limit = await inTurn(closed.signal, () => run(name, verb, { ...selection, dry_run: true }, closed.signal, tell));
    } catch (error) {
      // A count with a conflict after it: some letters of a shared queue are somebody else's, and will stay.
      if (!(limit > 0 && error instanceof ApiError && error.status === 409)) throw error;
      fill(aside, notice("warn", error.message));
    }
    const fate = replay
      ? `will go back to the queue of ${name}, starting again at the first attempt.`
      : "will be removed for good. This cannot be undone.";
    about.textContent = limit ? `${plural(limit, "dead letter")} ${fate}` : "No such dead letter is left.";
    pace.hidden = !replay || limit < 2;
    return limit > 0;
  }
  const ready = tally()
    .catch((error) => {
      about.textContent = explain(error);
      return false;
    })
    .finally(() => bar.toggleAttribute("hidden", true));

  const begun = await ask({
    title: replay ? "Replay dead letters?" : "Discard dead letters?",
    body: [about, aside, pace, bar],
    verb: replay ? "Replay" : "Discard",
    danger: !replay,
    stoppable: true,
    once: true,
    ready,
    async act(signal) {
      bar.hidden = false;
      // Letters that arrived after the count are not discarded unseen. To replay them is harmless, and faster.
      const done = await run(name, verb, { ...selection, ...(replay ? { rate: rate.value } : { limit }) }, signal, (progress) => {
        Object.assign(bar, { max: progress.total || 1, value: progress.done });
        about.textContent = `${count(progress.done)} of ${count(progress.total)}`;
      });
      return `${replay ? "Replayed" : "Discarded"} ${plural(done, "dead letter")}.`;
    },
  });
  closed.abort();
  return begun;
}
