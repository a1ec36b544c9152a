/** @import {Letter} from "../types.js" */
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { layOut } from "../json.js";
import { inTurn } from "../looks.js";
import { bytesOf } from "../message.js";
import { button, field } from "../parts.js";
import { run } from "./removal.js";

/**
 * Replays a letter with another body. The editor starts with the body as it is, not as it is shown.
 * @param {string} name
 * @param {Letter} letter
 * @param {object} selection of that letter alone
 */
export function mend(name, letter, selection) {
  // A text area turns every line ending into \n. If all were \r\n they can be put back; a mix is edited in base64.
  const crlf = letter.payload.includes("\r");
  const mixed = crlf && /\r(?!\n)|(?<!\r)\n/.test(letter.payload);
  const binary = mixed || letter.payload_encoding === "base64";
  const editor = h("textarea", { name: "body", rows: 14, spellcheck: "false" });
  editor.value = mixed ? btoa(Array.from(bytesOf(letter), (byte) => String.fromCharCode(byte)).join("")) : letter.payload;
  const original = editor.value;
  const verdict = h("small", { role: "status" });
  function format() {
    const pieces = layOut(editor.value);
    if (pieces) editor.value = pieces.map((piece) => piece.text).join("");
    verdict.textContent = pieces ? "Only the white space has changed." : "This is not JSON.";
  }
  return ask({
    title: "Edit and replay",
    body: [
      field(
        binary ? "Body, in base64" : "Body",
        editor,
        "It goes to the worker's queue in place of the dead letter, whose old body is not kept.",
      ),
      !binary && h("div", "actions", button("Format as JSON", format), verdict),
    ],
    verb: "Replay",
    async act(signal) {
      const body = crlf && !binary ? editor.value.replaceAll("\n", "\r\n") : editor.value;
      const mended = editor.value !== original && { body, body_encoding: binary ? "base64" : "string" };
      const done = await inTurn(signal, () => run(name, "replay", { ...selection, ...mended }, signal));
      if (done === 0) throw new Error("This dead letter is no longer there, so nothing was sent.");
      return mended ? "Replayed the mended message." : "Replayed the message unchanged.";
    },
  });
}
