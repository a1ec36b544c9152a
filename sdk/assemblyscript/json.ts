export enum JsonKind {
  Null,
  Bool,
  Number,
  String,
  Array,
  Object,
}

const MAX_DEPTH = 256;

/**
 * A JSON value. Asking for a member that is missing or of another type gives an empty one, and sets
 * `error` for the whole document. So read what you need, and then look at `error` once.
 */
export class Json {
  /** The name of this member of an object. */
  name: string = "";
  /** The contents of a string, or a number or a bool as it was written. */
  text: string = "";
  private children: Json[] | null = null;

  constructor(
    public kind: JsonKind,
    private parser: Parser,
  ) {}

  static parse(text: string): Json {
    const parser = new Parser(text);
    const value = parser.value(0);
    if (value && parser.token() < 0) return value;
    parser.error = `not JSON, or nested more than ${MAX_DEPTH} deep, at character ${parser.at}`;
    return new Json(JsonKind.Null, parser);
  }

  /** The first thing that was wrong with the document, or "". */
  get error(): string {
    return this.parser.error;
  }

  /** The items of an array, or the members of an object. */
  get items(): Json[] {
    if (!this.children) this.children = [];
    return this.children as Json[];
  }

  /** Returns a member that may be missing. Of two with one name, the last counts. */
  get(name: string): Json | null {
    const members = this.items;
    for (let i = members.length - 1; i >= 0 && this.kind === JsonKind.Object; i--) {
      if (members[i].name === name) return members[i];
    }
    return null;
  }

  string(name: string): string {
    return this.require(name, JsonKind.String, "a string").text;
  }

  /** Reads a number that is written as an integer. */
  int(name: string): i64 {
    const text = this.require(name, JsonKind.Number, "an integer").text;
    const value = i64.parse(text, 10);
    if (value.toString() !== text && text !== "-0") this.wrong(name, "an integer");
    return value;
  }

  float(name: string): f64 {
    return f64.parse(this.require(name, JsonKind.Number, "a number").text);
  }

  bool(name: string): bool {
    return this.require(name, JsonKind.Bool, "true or false").text === "true";
  }

  array(name: string): Json[] {
    return this.require(name, JsonKind.Array, "an array").items;
  }

  object(name: string): Json {
    return this.require(name, JsonKind.Object, "an object");
  }

  private require(name: string, kind: JsonKind, wanted: string): Json {
    const member = this.get(name);
    if (member && member.kind === kind) return member;
    this.wrong(name, wanted);
    return new Json(kind, this.parser);
  }

  private wrong(name: string, wanted: string): void {
    if (this.parser.error === "") this.parser.error = `${quote(name)} must be ${wanted}`;
  }
}

/** Returns text as a JSON string, with its quotes. */
export function quote(text: string): string {
  const pieces = ['"'];
  let start = 0;
  for (let i = 0; i < text.length; i++) {
    const c = text.charCodeAt(i);
    if (c >= 0x20 && c !== QUOTE && c !== BACKSLASH) continue;
    pieces.push(`${text.slice(start, i)}\\u${c.toString(16).padStart(4, "0")}`);
    start = i + 1;
  }
  pieces.push(`${text.slice(start)}"`);
  return pieces.join("");
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

class Parser {
  at: i32 = 0;
  error: string = "";

  constructor(private text: string) {}

  value(depth: i32): Json | null {
    const first = this.token();
    if (first === QUOTE) return this.leaf(JsonKind.String, this.string());
    if (this.eat("[")) return this.list(JsonKind.Array, "]", depth + 1);
    if (this.eat("{")) return this.list(JsonKind.Object, "}", depth + 1);
    if (this.eat("true")) return this.leaf(JsonKind.Bool, "true");
    if (this.eat("false")) return this.leaf(JsonKind.Bool, "false");
    if (this.eat("null")) return this.leaf(JsonKind.Null, "");
    return this.leaf(JsonKind.Number, this.number());
  }

  /** Skips white space, and returns the next character, or -1. */
  token(): i32 {
    let c = this.text.charCodeAt(this.at);
    while (c === 0x20 || c === 0x09 || c === 0x0a || c === 0x0d) c = this.text.charCodeAt(++this.at);
    return c;
  }

  private leaf(kind: JsonKind, text: string | null): Json | null {
    if (text === null) return null;
    const value = new Json(kind, this);
    value.text = text;
    return value;
  }

  private list(kind: JsonKind, close: string, depth: i32): Json | null {
    const list = new Json(kind, this);
    while (depth <= MAX_DEPTH && this.token() >= 0) {
      if (this.eat(close)) return list;
      if (list.items.length > 0 && !this.eat(",")) break;
      let name: string | null = "";
      if (kind === JsonKind.Object) {
        name = this.token() === QUOTE ? this.string() : null;
        if (this.token() < 0 || !this.eat(":")) break;
      }
      if (name === null) break;
      const item = this.value(depth);
      if (!item) break;
      item.name = name;
      list.items.push(item);
    }
    return null;
  }

  private number(): string | null {
    const start = this.at;
    this.eat("-");
    if (!this.eat("0") && !this.digits()) return null;
    if (this.eat(".") && !this.digits()) return null;
    if (this.eat("e") || this.eat("E")) {
      if (!this.eat("+")) this.eat("-");
      if (!this.digits()) return null;
    }
    return this.text.slice(start, this.at);
  }

  private string(): string | null {
    this.at++;
    const plain = this.plain();
    if (this.eat('"')) return plain;
    const pieces = [plain];
    while (this.eat("\\")) {
      const escaped = this.escape();
      if (escaped < 0) return null;
      pieces.push(String.fromCharCode(escaped));
      pieces.push(this.plain());
    }
    return this.eat('"') ? pieces.join("") : null;
  }

  private plain(): string {
    const text = this.text;
    const start = this.at;
    let end = start;
    for (let c = text.charCodeAt(end); c >= 0x20 && c !== QUOTE && c !== BACKSLASH; ) c = text.charCodeAt(++end);
    this.at = end;
    return text.slice(start, end);
  }

  private escape(): i32 {
    if (!this.eat("u")) return '"\\/\b\f\n\r\t'.charCodeAt(this.oneOf('"\\/bfnrt'));
    let code = 0;
    for (let i = 0; i < 4; i++) {
      const digit = this.oneOf("0123456789abcdefABCDEF");
      if (digit < 0) return -1;
      code = code * 16 + (digit < 16 ? digit : digit - 6);
    }
    return code;
  }

  private oneOf(characters: string): i32 {
    return this.at < this.text.length ? characters.indexOf(this.text.charAt(this.at++)) : -1;
  }

  private digits(): bool {
    const start = this.at;
    while (u32(this.text.charCodeAt(this.at) - 0x30) < 10) this.at++;
    return this.at > start;
  }

  private eat(word: string): bool {
    if (this.text.charCodeAt(this.at) !== word.charCodeAt(0)) return false;
    if (word.length > 1 && !this.text.startsWith(word, this.at)) return false;
    this.at += word.length;
    return true;
  }
}
