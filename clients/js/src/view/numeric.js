// One number through a connection's views.

/** @import { Bits } from "./bits.js" */
import { shortest } from "../json.js";
import { F32, F64, NODE_BYTES, QUANTIZED, SIGNED, UNSIGNED } from "./node.js";
import { Word } from "./word.js";

const scratch = new DataView(new ArrayBuffer(8));

export class Numeric {
  /** Of a `Quantized`. */
  #scale = 0;
  #value = new Word();
  /** What was added to the value, in the view of the number `movedIn`. */
  #motion = new Word();
  #movedIn = 0;

  /**
   * Reads a whole number.
   * @param {number} kind
   * @param {Bits} bits
   */
  constructor(kind, bits) {
    this.kind = kind;
    if (kind === QUANTIZED) this.#scale = Number(bits.wide().toInteger(false));
    const word = kind === F32 ? bits.word(32) : kind === F64 ? bits.word(64) : bits.wide();
    if (kind === SIGNED || kind === QUANTIZED) word.unzigzag();
    this.#value.set(word.high, word.low);
  }

  get size() {
    return NODE_BYTES;
  }

  /**
   * Reads a change.
   * @param {Bits} bits
   * @param {number} view its number
   */
  move(bits, view) {
    const motion = this.#motion;
    if (this.#movedIn !== view - 1) motion.set(0, 0);
    this.#movedIn = view;
    const isPredicted = bits.bit();
    const { high, low } = bits.number(isPredicted ? 0 : Math.min(63, Math.max(3, motion.bitLength()))).unzigzag();
    if (isPredicted) motion.add(high, low);
    else motion.set(high, low);
    this.#value.add(motion.high, motion.low);
    return this;
  }

  /** @returns {unknown} */
  get json() {
    const value = this.#value;
    switch (this.kind) {
      case QUANTIZED:
        return (value.high * 2 ** 32 + (value.low >>> 0)) / this.#scale;
      case F32:
        scratch.setInt32(0, value.low);
        return shortest(scratch.getFloat32(0));
      case F64:
        scratch.setInt32(0, value.high);
        scratch.setInt32(4, value.low);
        return scratch.getFloat64(0);
      default:
        return value.toInteger(this.kind !== UNSIGNED);
    }
  }
}
