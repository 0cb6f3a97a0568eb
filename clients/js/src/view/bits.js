// Numbers as bits, the lowest first. They are read as doubles wherever that is exact, since a `bigint` is slow.

/** @import { Integer } from "../json.js" */
import { unreadable } from "../error.js";
import { integer } from "../json.js";

/** How many bits one read of four bytes holds, wherever it starts. */
const WINDOW = 24;
const EXACT_BITS = 52;

/** @param {string} fault */
export const damaged = (fault) => unreadable(`a damaged view: ${fault}`);

/** @param {Integer} value */
export function unzigzag(value) {
  if (typeof value === "bigint") return integer((value >> 1n) ^ -(value & 1n));
  return value & 1 ? -(value + 1) / 2 : value / 2;
}

export class Bits {
  #bytes;
  #words;
  #position = 0;
  #end;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = new Uint8Array(bytes.length + 4);
    this.#bytes.set(bytes);
    this.#words = new DataView(this.#bytes.buffer);
    this.#end = 8 * bytes.length;
  }

  #peek() {
    return (this.#words.getUint32(this.#position >> 3, true) >>> (this.#position & 7)) & 0xffffff;
  }

  /** @param {number} count */
  #skip(count) {
    this.#position += count;
    if (this.#position > this.#end) throw damaged("it is cut off");
  }

  /**
   * @param {number} count up to 52
   * @returns {number}
   */
  bits(count) {
    if (count > WINDOW) return this.bits(WINDOW) + this.bits(count - WINDOW) * 2 ** WINDOW;
    const value = this.#peek() & ((1 << count) - 1);
    this.#skip(count);
    return value;
  }

  /** @param {number} count up to 64 */
  big(count) {
    return count <= EXACT_BITS ? BigInt(this.bits(count)) : BigInt(this.bits(32)) | (BigInt(this.bits(count - 32)) << 32n);
  }

  /**
   * An exponential Golomb code.
   * @param {number} order
   * @returns {Integer}
   */
  number(order) {
    const window = this.#peek();
    let zeros = 31 - Math.clz32(window & -window);
    if (zeros >= 0 && 2 * zeros + 1 + order <= WINDOW) {
      this.#skip(2 * zeros + 1 + order);
      const tail = window >> (zeros + 1);
      return (((1 << zeros) + (tail & ((1 << zeros) - 1)) - 1) << order) | ((tail >> zeros) & ((1 << order) - 1));
    }
    for (zeros = 0; !this.bits(1); zeros++) if (zeros + order > 64) throw damaged("a number in it has over 64 bits");
    if (zeros + order <= EXACT_BITS) return (2 ** zeros + this.bits(zeros) - 1) * 2 ** order + this.bits(order);
    return integer((((1n << BigInt(zeros)) + this.big(zeros) - 1n) << BigInt(order)) | this.big(order));
  }

  /** @param {number} order */
  count(order) {
    const count = this.number(order);
    if (typeof count === "bigint" || count >= 1 << 30) throw damaged("a count in it is too large");
    return count;
  }

  /** A number's length, and then all its bits but the highest. */
  wide() {
    const rest = this.count(2) - 1;
    if (rest > 63) throw damaged("a number in it has over 64 bits");
    if (rest > EXACT_BITS) return (1n << BigInt(rest)) | this.big(rest);
    return rest < 0 ? 0 : 2 ** rest + this.bits(rest);
  }

  bytes() {
    const length = this.count(3);
    const start = (this.#position + 7) >> 3;
    this.#skip(8 * (start + length) - this.#position);
    return this.#bytes.slice(start, start + length);
  }

  finish() {
    if (this.#end - this.#position >= 8) throw damaged("bytes follow its end");
  }
}
