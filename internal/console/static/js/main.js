// Signs in, and shows the view that the address names.

/** @import {Session} from "./types.js" */
import { ApiError, call, token } from "./api.js";
import { fill, h } from "./dom.js";
import { startPulse } from "./pulse.js";
import { shell } from "./shell.js";
import { failed, loading } from "./states.js";
import { login } from "./views/login.js";

let signedIn = new AbortController();

function endSession() {
  signedIn.abort();
  signedIn = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  return signedIn.signal;
}

/** @param {string} [why] */
function signOut(why) {
  endSession();
  token.forget();
  fill(document.body, login(signIn, why));
  document.querySelector("input")?.focus();
}

/** @param {string} given */
async function signIn(given) {
  if (!given) return signOut();
  if (/[^ -~]/.test(given)) return signOut("That is not a token.");
  const signal = endSession();
  token.set(given);
  fill(document.body, h("main", "alone", loading("Signing in…")));
  try {
    /** @type {Session} */
    const session = await call("GET", "/session", { signal });
    startPulse(signal);
    shell(session, signal, () => signOut());
  } catch (error) {
    const refused = error instanceof ApiError && error.status === 401;
    if (!signal.aborted && !refused)
      fill(
        document.body,
        h(
          "main",
          "alone",
          failed(error, () => signIn(given)),
        ),
      );
  }
}

/** Takes the token of a link out of the address bar and the tab's history. */
function tokenOfLink() {
  const given = /^#token=(.*)/.exec(location.hash)?.[1];
  if (given === undefined) return "";
  history.replaceState(null, "", `${location.pathname}#/`);
  try {
    return decodeURIComponent(given);
  } catch {
    return given;
  }
}

addEventListener("unauthorized", () => signOut("The token is wrong, or has been revoked."));
addEventListener("hashchange", () => {
  const given = tokenOfLink();
  if (given) signIn(given);
});
signIn(tokenOfLink() || token.get());
