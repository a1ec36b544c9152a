import { asBytes, decode, encode } from "./host.ts";

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array {
    return encode(String(text));
  }

  encodeInto(text: string, into: Uint8Array): { read: number; written: number } {
    const bytes = encode(text);
    const fitting = bytes.subarray(0, wholeCharacters(bytes.subarray(0, into.length)));
    into.set(fitting);
    return { read: decode(fitting).length, written: fitting.length };
  }
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  #rest = new Uint8Array();
  #started = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`only UTF-8 can be decoded, not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  decode(input: ArrayBuffer | ArrayBufferView = new Uint8Array(), { stream = false } = {}): string {
    const bytes = new Uint8Array(this.#rest.length + input.byteLength);
    bytes.set(this.#rest);
    bytes.set(asBytes(input), this.#rest.length);
    const whole = bytes.subarray(0, stream ? wholeCharacters(bytes) : bytes.length);
    this.#rest = bytes.slice(whole.length);
    const text = decode(whole).toWellFormed();
    if (this.fatal && encode(text).toHex() !== whole.toHex()) throw new TypeError("the bytes are not UTF-8");
    const mark = !this.#started && !this.ignoreBOM && text.startsWith("\ufeff");
    this.#started = stream && (this.#started || text !== "");
    return mark ? text.slice(1) : text;
  }
}

/** Returns the length of bytes without a character that its end cuts short. */
function wholeCharacters(bytes: Uint8Array): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const length = Math.clz32(~(bytes[bytes.length - back] << 24));
    if (length !== 1) return length > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}

Object.assign(globalThis, { TextEncoder, TextDecoder });
