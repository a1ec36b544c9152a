import { h } from "../dom.js";
import { field, input, notice } from "../parts.js";

/**
 * @param {(token: string) => unknown} signIn
 * @param {string} [problem]
 */
export function login(signIn, problem) {
  document.title = "Sign in · wasmworker";
  const token = input("token", { type: "password", required: true });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    signIn(token.value.trim());
  }
  const form = h(
    "form",
    { class: "card login", onsubmit },
    h("img", { src: "icon.svg", alt: "" }),
    h("h1", "", "Sign in to wasmworker"),
    field(
      "Token",
      token,
      "The operator's is http.token, or else in the file “token” of the host's data folder. A tenant gets one from the operator.",
    ),
    problem && notice("bad", problem),
    h("button", "primary", "Sign in"),
  );
  return h("main", "alone", form);
}
