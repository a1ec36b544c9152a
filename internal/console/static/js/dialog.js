// Questions, forms and the short notes that tell how they ended.

/** @import {Child} from "./dom.js" */
import { fill, h } from "./dom.js";
import { button, notice } from "./parts.js";
import { explain } from "./states.js";

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} message */
export function toast(message) {
  const note = h("p", "toast", message);
  toasts.append(note);
  setTimeout(() => note.remove(), 7000);
}

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child[]} body
 * @property {string} [verb] the label of the button that acts; without it the dialog only tells
 * @property {boolean} [danger] it starts on Cancel, so that a stray Enter does no harm
 * @property {boolean} [stoppable] the work heeds its signal
 * @property {boolean} [once] work that fails may be half done, so it is not offered again
 * @property {Promise<boolean>} [ready] it cannot be confirmed until this is true
 * @property {(signal: AbortSignal) => Promise<string>} [act] gives the note of its success; a failure keeps the dialog open
 */

/**
 * @param {Question} question
 * @returns {Promise<boolean>} whether the work was begun, and so may have changed something
 */
export function ask({ title, body, verb, danger, stoppable, once, ready, act }) {
  const closed = new AbortController();
  const problem = h("div");
  const cancel = button(verb ? "Cancel" : "Close", () => dialog.close());
  const confirm = h("button", danger ? "danger solid" : "primary", verb);
  let begun = false;
  cancel.autofocus = Boolean(danger);
  confirm.disabled = Boolean(ready);
  ready?.then((yes) => confirm.toggleAttribute("disabled", !yes));

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (!act || confirm.disabled) return;
    begun = confirm.disabled = true;
    cancel.disabled = !stoppable;
    if (stoppable) cancel.textContent = "Stop";
    fill(problem);
    try {
      toast(await act(closed.signal));
      dialog.close();
    } catch (error) {
      if (dialog.open) fill(problem, notice("bad", explain(error)));
      else toast(closed.signal.aborted ? "Stopped. What was done stays done." : explain(error));
    }
    confirm.disabled = Boolean(once);
    cancel.disabled = false;
    cancel.textContent = once ? "Close" : "Cancel";
  }

  const form = h("form", { onsubmit }, h("h2", "", title), ...body, problem, h("footer", "actions", cancel, verb && confirm));
  const dialog = h("dialog", { "aria-label": title, oncancel: (event) => cancel.disabled && event.preventDefault() }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      if (stoppable) closed.abort();
      dialog.remove();
      resolve(begun);
    });
  });
}
