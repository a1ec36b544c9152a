// JSON is laid out token by token and never through its values, so that every digit, escape and
// repeated key stays as it was written.

const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;
const deepestIndent = 32;

/** @typedef {{text: string, kind?: "key" | "string" | "literal"}} Piece */

/**
 * @param {string} source
 * @returns {Piece[] | null} null if it is not JSON
 */
export function layOut(source) {
  try {
    JSON.parse(source);
  } catch {
    return null;
  }
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, deepestIndent))}`;
  return (source.match(tokens) ?? []).map((text, i, all) => {
    if (text === "{" || text === "[") {
      depth++;
      return { text: text + newline() };
    }
    if (text === "}" || text === "]") {
      depth--;
      return { text: newline() + text };
    }
    if (text === ",") return { text: text + newline() };
    if (text === ":") return { text: ": " };
    if (text[0] === '"') return { text, kind: all[i + 1] === ":" ? "key" : "string" };
    return /^[{[]/.test(text) ? { text: text.replace(/\s/g, "") } : { text, kind: "literal" };
  });
}
