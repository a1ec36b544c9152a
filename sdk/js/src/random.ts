// The engine's own Math.random would repeat from the snapshot.
import { asBytes, call, Op } from "./host.ts";

const pool = new Uint32Array(64);
let unused = 0;

export let usedCrypto = false;

export function emptyPool(): void {
  unused = 0;
}

export function random(): number {
  if (unused === 0) {
    call(Op.Random, asBytes(pool));
    unused = pool.length;
  }
  return ((pool[--unused] >>> 11) * 2 ** 32 + pool[--unused]) / 2 ** 53;
}

export const crypto = {
  getRandomValues<T extends ArrayBufferView>(array: T): T {
    usedCrypto = true;
    call(Op.Random, asBytes(array));
    return array;
  },

  randomUUID(): string {
    const bytes = crypto.getRandomValues(new Uint8Array(16));
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};
