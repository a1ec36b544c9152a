// The small pieces that every view is made of.

/** @import {Attributes, Child} from "./dom.js" */
/** @import {Icon} from "./icons.js" */
import { h } from "./dom.js";
import { text } from "./format.js";
import { icon } from "./icons.js";

/**
 * @param {string} label
 * @param {(event: Event) => unknown} onclick
 * @param {{icon?: Icon, kind?: string}} [look]
 */
export const button = (label, onclick, look = {}) =>
  h("button", { type: "button", class: look.kind, onclick }, look.icon && icon(look.icon), label);

/**
 * @param {string} title
 * @param {Child} about
 * @param {Child[]} actions
 */
export function heading(title, about, ...actions) {
  document.title = `${title} · wasmworker`;
  return h("header", "heading", h("div", "", h("h1", { tabindex: -1 }, title), h("p", "about", about)), h("div", "actions", ...actions));
}

/**
 * @param {string} title
 * @param {Child[]} actions
 * @param {Child[]} body
 */
export const card = (title, actions, ...body) =>
  h("section", { class: "card", "aria-label": title }, h("header", "", h("h2", "", title), h("div", "actions", ...actions)), ...body);

/**
 * @param {string} label
 * @param {string} [tone] good, warn, bad or accent
 */
export const badge = (label, tone = "") => h("span", `badge ${tone}`, label);

/** @type {Record<string, string>} */
const tones = { running: "good", paused: "warn", breaker_open: "warn", failing: "bad", refused: "bad", missing: "bad" };

/** @param {string} state */
export const stateBadge = (state) => (state ? badge(state.replace("_", " "), `dot ${tones[state] ?? ""}`) : "–");

/**
 * @param {string} tone
 * @param {Child[]} children
 */
export const notice = (tone, ...children) =>
  h("div", { class: `notice ${tone}`, role: "alert" }, icon("warning"), h("div", "", ...children));

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export const field = (label, control, hint) => h("label", "field", h("span", "", label), control, hint && h("small", "", hint));

/**
 * @param {string} name
 * @param {Attributes} [more]
 */
export const input = (name, more) => h("input", { name, autocomplete: "off", spellcheck: "false", ...more });

/**
 * The box that the / key goes to.
 * @param {string} label
 * @param {Attributes} [more]
 */
export const searchBox = (label, more) => input("search", { type: "search", placeholder: label, "aria-label": label, ...more });

/**
 * @param {string} label
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 * @param {() => unknown} onchange
 */
export const select = (label, options, chosen, onchange) =>
  h(
    "select",
    { "aria-label": label, onchange },
    ...options.map(([value, name]) => h("option", { value, selected: value === chosen }, name)),
  );

/** @param {[string, Child][]} pairs those with no value are left out */
export const facts = (pairs) =>
  h("dl", "facts", ...pairs.map(([name, value]) => value && h("div", "", h("dt", "", name), h("dd", "", value))));

/**
 * Nested settings as the dotted keys of the config.
 * @param {object} settings
 * @returns {[string, string][]}
 */
export const flatten = (settings, prefix = "") =>
  Object.entries(settings).flatMap(([key, value]) =>
    value && typeof value === "object" && !Array.isArray(value) ? flatten(value, `${prefix}${key}.`) : [[prefix + key, text(value)]],
  );

/**
 * @param {string} label
 * @param {string} value
 * @param {string} [tone]
 */
export const stat = (label, value, tone = "") => h("div", `stat ${tone}`, h("span", "", label), h("strong", "", value));
