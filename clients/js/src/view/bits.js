// Numbers as bits, the lowest first.

import { unreadable } from "../error.js";
import { Word } from "./word.js";

/** How many bits one read of four bytes holds, wherever it starts. */
const WINDOW = 24;

/** @param {string} fault */
export const damaged = (fault) => unreadable(`a damaged view: ${fault}`);

const tooLong = () => damaged("a number in it has over 64 bits");

/** @param {number} window not 0 */
const trailingZeros = (window) => 31 - Math.clz32(window & -window);

/** All methods that give a `Word` give the same one, so the next read overwrites it. */
export class Bits {
  #bytes;
  #view;
  #position = 0;
  #end;
  #word = new Word();

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = new Uint8Array(bytes.length + 4);
    this.#bytes.set(bytes);
    this.#view = new DataView(this.#bytes.buffer);
    this.#end = 8 * bytes.length;
  }

  #peek() {
    return (this.#view.getInt32(this.#position >> 3, true) >> (this.#position & 7)) & 0xffffff;
  }

  /** @param {number} count */
  #skip(count) {
    this.#position += count;
    if (this.#position > this.#end) throw damaged("it is cut off");
  }

  bit() {
    const position = this.#position;
    this.#skip(1);
    return ((this.#bytes[position >> 3] >> (position & 7)) & 1) === 1;
  }

  /** @param {number} count up to 24 */
  bits(count) {
    const value = this.#peek() & ((1 << count) - 1);
    this.#skip(count);
    return value;
  }

  /** @param {number} count up to 32 */
  #half(count) {
    return count <= WINDOW ? this.bits(count) : this.bits(WINDOW) | (this.bits(count - WINDOW) << WINDOW);
  }

  /**
   * Adds so many bits to the word.
   * @param {number} count up to 64
   */
  #add(count) {
    const low = this.#half(Math.min(count, 32));
    return this.#word.add(count > 32 ? this.#half(count - 32) : 0, low);
  }

  /** @param {number} count up to 64 */
  word(count) {
    this.#word.set(0, 0);
    return this.#add(count);
  }

  /**
   * A number of this length without its highest bit, which is 1.
   * @param {number} rest the length less one, up to 64
   */
  #afterOne(rest) {
    this.#word.set(0, rest < 64 ? 1 : 0).shiftLeft(rest & 63);
    return this.#add(rest);
  }

  /**
   * An exponential Golomb code.
   * @param {number} order
   */
  number(order) {
    const window = this.#peek();
    const zeros = trailingZeros(window | (1 << WINDOW));
    const length = 2 * zeros + 1 + order;
    if (length > WINDOW) return this.#longNumber(order);
    this.#skip(length);
    const tail = window >> (zeros + 1);
    return this.#word.set(0, (((1 << zeros) + (tail & ((1 << zeros) - 1)) - 1) << order) | ((tail >> zeros) & ((1 << order) - 1)));
  }

  /** @param {number} order */
  #longNumber(order) {
    const start = this.#position;
    while (this.#peek() === 0) this.#skip(WINDOW);
    this.#skip(trailingZeros(this.#peek()) + 1);
    const zeros = this.#position - start - 1;
    if (zeros + order > 64) throw tooLong();
    this.#afterOne(zeros).add(-1, -1).shiftLeft(order);
    return this.#add(order);
  }

  /** @param {number} order */
  count(order) {
    // Most counts are of the items that are kept before a change, and are 0.
    if (order === 0 && (this.#peek() & 1) === 1) {
      this.#skip(1);
      return 0;
    }
    const { high, low } = this.number(order);
    if (high !== 0 || low >>> 30 !== 0) throw damaged("a count in it is too large");
    return low;
  }

  /** A number's length, and then all its bits but the highest. */
  wide() {
    const length = this.count(2);
    if (length > 64) throw tooLong();
    return length === 0 ? this.word(0) : this.#afterOne(length - 1);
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
