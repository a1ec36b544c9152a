import { bytesOf } from "./host";

export class Field {
  constructor(
    public name: string,
    public value: string,
  ) {}
}

/** Names with values, in order. A name may come more than once. */
export class Headers {
  fields: Field[] = [];

  /** Returns the first value of the header with exactly that name, or "". */
  get(name: string): string {
    for (let i = 0; i < this.fields.length; i++) {
      if (this.fields[i].name === name) return this.fields[i].value;
    }
    return "";
  }

  add(name: string, value: string): void {
    this.fields.push(new Field(name, value));
  }
}

export function decodeFields(list: ArrayBuffer): Headers {
  const headers = new Headers();
  const view = new DataView(list);
  for (let name = 4; name < list.byteLength; ) {
    const value = name + view.getInt32(name - 4, true) + 4;
    const end = value + view.getInt32(value - 4, true);
    headers.add(String.UTF8.decode(list.slice(name, value - 4)), String.UTF8.decode(list.slice(value, end)));
    name = end + 4;
  }
  return headers;
}

export function encodeFields(fields: Field[]): ArrayBuffer {
  const texts: ArrayBuffer[] = [];
  for (let i = 0; i < fields.length; i++) {
    texts.push(bytesOf(fields[i].name));
    texts.push(bytesOf(fields[i].value));
  }
  const list = new Uint8Array(texts.reduce<i32>((size, text) => size + 4 + text.byteLength, 0));
  for (let i = 0, at = 0; i < texts.length; at += 4 + texts[i++].byteLength) {
    store<i32>(list.dataStart + at, texts[i].byteLength);
    list.set(Uint8Array.wrap(texts[i]), at + 4);
  }
  return list.buffer;
}
