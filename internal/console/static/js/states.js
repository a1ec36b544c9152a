// What stands in a place while there is nothing to show: loading, empty, busy or failed.

/** @import {Child} from "./dom.js" */
/** @import {Icon} from "./icons.js" */
import { ApiError } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { button } from "./parts.js";

export const loading = (label = "Loading…") =>
  h("div", { class: "state loading", role: "status" }, h("span", "spinner"), h("p", "", label));

/**
 * @param {Icon} picture
 * @param {string} title
 * @param {string} about
 * @param {Child} [action]
 */
export const empty = (picture, title, about, action) =>
  h("div", `state ${picture}`, icon(picture), h("h3", "", title), h("p", "", about), action);

/** @param {unknown} error */
export const explain = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function failed(error, retry) {
  const again = button("Try again", retry);
  if (error instanceof ApiError && error.busy) {
    return empty("clock", "The queue is busy", "Someone else is looking at it or replaying from it. Nothing is lost.", again);
  }
  if (error instanceof ApiError && error.status === 501) return empty("plug", "The broker does not say", error.message);
  return empty("warning", "That did not work", explain(error), again);
}

/**
 * A place that shows what work gives, or why it failed. A new load ends the one before.
 * @param {AbortSignal} left
 * @param {(signal: AbortSignal) => Promise<Child>} work
 * @param {string} [label]
 */
export function loader(left, work, label) {
  const element = h("div", { class: "place", tabindex: -1 }, loading(label));
  let current = new AbortController();
  async function load() {
    current.abort();
    current = new AbortController();
    const signal = AbortSignal.any([left, current.signal]);
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true }); // or the keyboard loses its place
    fill(element, loading(label));
    const shown = await work(signal).catch((error) => failed(error, load));
    if (!signal.aborted) fill(element, shown);
  }
  return { element, load };
}
