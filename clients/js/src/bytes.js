// Reads bytes in order, and refuses to pass their end.

import { unreadable } from "./error.js";

export class Bytes {
  #bytes;
  #at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
  }

  get left() {
    return this.#bytes.length - this.#at;
  }

  byte() {
    if (this.left === 0) throw unreadable("a packet that is cut off");
    return this.#bytes[this.#at++];
  }

  /** @param {number} count */
  take(count) {
    if (count > this.left) throw unreadable("a packet that is cut off");
    return this.#bytes.subarray(this.#at, (this.#at += count));
  }

  /** @param {number} count */
  view(count) {
    const { buffer, byteOffset } = this.take(count);
    return new DataView(buffer, byteOffset, count);
  }
}

/** @param {Uint8Array[]} parts */
export function join(parts) {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}
