// A view without its type. A node never changes, so views share whatever has stayed the same.

/** @import { Integer } from "../json.js" */
import { integer, put, shortest, textOf } from "../json.js";

/** The numbers are those on the wire. */
export const [NONE, UNIT, BOOL, UNSIGNED, SIGNED, F32, F64, QUANTIZED, TEXT, BYTES, BYTE_LIST, BIG, UNIT_VARIANT] = Array(13).keys();
export const [SOME, VARIANT, ANGLE, DISCRETE, TELEPORTS, LIST, TUPLE, STRUCT, MAP] = [13, 14, 15, 16, 17, 18, 19, 20, 21];

/** What a value counts as towards the limit on a view. */
export const NODE_BYTES = 24;

const scratch = new DataView(new ArrayBuffer(8));

/** @typedef {Scalar | Blob | Container} Node */

/** A value that is a number on the wire, or nothing. */
export class Scalar {
  /**
   * @param {number} kind
   * @param {Integer} bits
   * @param {number} scale of a `Quantized`
   * @param {Integer} motion what was added to the bits, in the view of the number `movedIn`
   * @param {number} movedIn
   */
  constructor(kind, bits, scale, motion, movedIn) {
    this.kind = kind;
    this.bits = bits;
    this.scale = scale;
    this.motion = motion;
    this.movedIn = movedIn;
  }

  get size() {
    return NODE_BYTES;
  }

  /** @returns {unknown} */
  get json() {
    switch (this.kind) {
      case QUANTIZED:
        return Number(this.bits) / this.scale;
      case F32:
        scratch.setUint32(0, Number(this.bits));
        return shortest(scratch.getFloat32(0));
      case F64:
        scratch.setBigUint64(0, BigInt(this.bits));
        return scratch.getFloat64(0);
      case BOOL:
        return this.bits === 1;
      default:
        return this.kind <= UNIT ? null : this.bits;
    }
  }
}

/** A value that is bytes on the wire, or a variant's name. */
export class Blob {
  /**
   * @param {number} kind
   * @param {Uint8Array} bytes
   */
  constructor(kind, bytes) {
    this.kind = kind;
    this.bytes = bytes;
    this.size = NODE_BYTES + (kind === UNIT_VARIANT ? 0 : bytes.length);
    /** @type {unknown} */
    this.json = kind === BYTES || kind === BYTE_LIST ? [...bytes] : kind === BIG ? integer(BigInt(textOf(bytes))) : textOf(bytes);
  }
}

/** A value that holds others. */
export class Container {
  /** @type {unknown} */
  #json;

  /**
   * @param {number} kind
   * @param {Node[]} items
   * @param {string[]} keys of a struct's, a map's or a variant's items
   * @param {number} size
   */
  constructor(kind, items, keys, size) {
    this.kind = kind;
    this.items = items;
    this.keys = keys;
    this.size = size;
  }

  /** @returns {unknown} */
  get json() {
    return (this.#json ??= this.shape((item) => item.json));
  }

  /**
   * Its JSON, with what `valueOf` makes of each item.
   * @param {(item: Node, index: number) => unknown} valueOf
   */
  shape(valueOf) {
    const { kind, items, keys } = this;
    if (kind === LIST || kind === TUPLE) return items.map(valueOf);
    if (kind < LIST && kind !== VARIANT) return valueOf(items[0], 0);
    /** @type {Record<string, unknown>} */
    const object = {};
    for (let index = 0; index < items.length; index++) put(object, keys[index], valueOf(items[index], index));
    return object;
  }
}
