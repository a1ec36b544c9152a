// The frame around every view, and the choice of view by the address.

/** @import {Child} from "./dom.js" */
/** @import {Icon} from "./icons.js" */
/** @import {Session, Visit} from "./types.js" */
import { toasts } from "./dialog.js";
import { fill, h, refresh } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { listenForKeys } from "./keys.js";
import { button, heading, notice } from "./parts.js";
import { pulse, watch } from "./pulse.js";
import { empty, explain } from "./states.js";
import { switchTheme } from "./theme.js";
import { connections } from "./views/connections.js";
import { lettersIndex, overview } from "./views/overview.js";
import { queue, queues } from "./views/queues.js";
import { usage } from "./views/usage.js";
import { worker } from "./views/worker.js";

/** @typedef {(visit: Visit) => Child[]} View */

/** @type {{name: string, title: string, key: string, picture: Icon, view: View, item?: View, operator?: boolean}[]} */
const everySection = [
  { name: "workers", title: "Overview", key: "o", picture: "pulse", view: overview, item: worker },
  { name: "dead-letters", title: "Dead letters", key: "d", picture: "letter", view: lettersIndex },
  { name: "queues", title: "Queues", key: "q", picture: "queue", view: queues, item: queue },
  { name: "connections", title: "Connections", key: "c", picture: "plug", view: connections, operator: true },
  { name: "usage", title: "Usage", key: "u", picture: "bars", view: usage },
];

/** @type {View} */
const nowhere = () => [
  heading("Not found", ""),
  empty("search", "There is no such page", "The link may be old.", h("a", { href: "#/" }, "Go to the overview")),
];

function address() {
  const [route, search] = location.hash.replace(/^#\/?/, "").split("?");
  try {
    return { parts: route.split("/").map(decodeURIComponent), query: new URLSearchParams(search) };
  } catch {
    return { parts: [route], query: new URLSearchParams() };
  }
}

/**
 * @param {Session} session
 * @param {AbortSignal} signedOut
 * @param {() => void} signOut
 */
export function shell(session, signedOut, signOut) {
  const sections = everySection.filter((section) => !section.operator || !session.tenant);
  const letters = h("span", "tally");
  const links = sections.map(({ name, title, picture }) =>
    h("a", { href: `#/${name}` }, icon(picture), title, name === "dead-letters" && letters),
  );
  const trouble = h("div", "trouble");
  const main = h("main");
  const who = h(
    "p",
    "who",
    h("strong", "", session.tenant ? `Tenant ${session.tenant}` : "Operator"),
    h("small", { title: session.version }, `${session.broker} broker`),
  );
  /** @type {[string, Icon, () => unknown][]} */
  const tools = [
    ["Light or dark", "moon", switchTheme],
    ["Keyboard shortcuts", "keys", listenForKeys(sections, signedOut)],
    ["Sign out", "leave", signOut],
  ];
  const side = h(
    "aside",
    "",
    h("a", { class: "brand", href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "wasmworker"),
    h("nav", { "aria-label": "Sections" }, ...links),
    h(
      "footer",
      "",
      who,
      h(
        "div",
        "",
        ...tools.map(([title, picture, onclick]) => h("button", { class: "quiet", title, "aria-label": title, onclick }, icon(picture))),
      ),
    ),
  );
  const toContent = () => main.querySelector("h1")?.focus({ preventScroll: true });
  fill(
    document.body,
    button("Skip to the content", toContent, { kind: "skip" }),
    h("div", "shell", side, h("div", "page", trouble, main)),
    toasts,
  );

  watch(signedOut, () => {
    const dead = (pulse.workers ?? []).reduce((sum, status) => sum + status.dlq_depth, 0);
    refresh(letters, dead > 0 && count(dead));
    refresh(trouble, Boolean(pulse.error) && notice("bad", `${explain(pulse.error)} Trying again; what you see may be out of date.`));
  });

  let visit = new AbortController();
  function show() {
    visit.abort();
    visit = new AbortController();
    const {
      parts: [name, ...path],
      query,
    } = address();
    const section = sections.find((one) => one.name === (name || "workers"));
    const view = (path[0] ? section?.item : section?.view) ?? nowhere;
    const marked = path[1] === "dead-letters" ? path[1] : section?.name;
    links.forEach((link, i) => {
      link.ariaCurrent = sections[i].name === marked ? "page" : null;
    });
    fill(main, ...view({ session, path, query, signal: AbortSignal.any([signedOut, visit.signal]) }));
    scrollTo(0, 0);
    toContent();
  }
  addEventListener("hashchange", show, { signal: signedOut });
  show();
}
