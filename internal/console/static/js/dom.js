// Elements are made here, and a string can only become a text node or an attribute's value.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes | string} attributes a string is the class
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes || undefined } : attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | string} [attributes]
 * @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export const fill = (parent, ...children) => parent.replaceChildren(...present(children));

/**
 * Like fill, but what looks the same stays, with its focus, its selection and its old listeners.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function refresh(parent, ...children) {
  const fresh = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  fresh.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) {
      const focused = old.contains(document.activeElement);
      old.replaceWith(node);
      if (focused && node instanceof HTMLElement) (node.querySelector("a") ?? node).focus({ preventScroll: true });
    }
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild?.remove();
}
