// Keyboard shortcuts. None of them changes anything on the host.

import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { switchTheme } from "./theme.js";

/** @param {number} step */
function moveFocus(step) {
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main :is(tbody td:first-child a, .group, .row > summary)")]);
  const at = rows.indexOf(/** @type {HTMLElement} */ (document.activeElement));
  rows[Math.max(0, at + step)]?.focus();
}

/**
 * @param {{key: string, title: string, name: string}[]} sections
 * @param {AbortSignal} signal
 * @returns {() => unknown} shows the list of shortcuts
 */
export function listenForKeys(sections, signal) {
  /** @type {[keys: string, about: string, act: () => unknown][]} */
  const shortcuts = [
    ["/", "Search", () => /** @type {HTMLElement | null} */ (document.querySelector("main [type=search]"))?.focus()],
    ["j", "Next row", () => moveFocus(1)],
    ["k", "Previous row", () => moveFocus(-1)],
    ["t", "Light or dark", switchTheme],
    ["?", "This list", help],
  ];
  for (const { key, title, name } of sections) shortcuts.push([`g ${key}`, title, () => location.assign(`#/${name}`)]);

  function help() {
    const lines = shortcuts.map(([keys, about]) => h("li", "", about, h("span", "", ...keys.split(" ").map((key) => h("kbd", "", key)))));
    return ask({ title: "Keyboard shortcuts", body: [h("ul", "shortcuts", ...lines)] });
  }

  let prefix = "";
  /** @param {KeyboardEvent} event */
  function pressed(event) {
    const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    const shortcut = shortcuts.find(([keys]) => keys === prefix + event.key);
    prefix = event.key === "g" ? "g " : "";
    if (!shortcut) return;
    event.preventDefault();
    shortcut[2]();
  }
  addEventListener("keydown", pressed, { signal });
  return help;
}
