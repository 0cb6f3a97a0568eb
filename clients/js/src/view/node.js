// The newest view without its type. A node's kind, keys, items and size never change, so earlier views can share them. The `json`
// of a number or a container is replaced when a view changes it.

/** @import { Key } from "../json.js" */
/** @import { Numeric } from "./numeric.js" */
import { integer, put, textOf } from "../json.js";

/** The numbers are those on the wire. */
export const [NONE, UNIT, BOOL, UNSIGNED, SIGNED, F32, F64, QUANTIZED, TEXT, BYTES, BYTE_LIST, BIG, UNIT_VARIANT] = Array(13).keys();
export const [SOME, VARIANT, ANGLE, DISCRETE, TELEPORTS, LIST, TUPLE, STRUCT, MAP] = [13, 14, 15, 16, 17, 18, 19, 20, 21];

/** What a value counts as towards the limit on a view. */
export const NODE_BYTES = 24;

/** @typedef {Plain | Numeric | Blob | Container} Node */
/** @typedef {{node: Node, json: unknown}} View a node, with the `json` that it had in one view */

/** @param {Node} node */
const jsonOf = (node) => node.json;

/** A bool, or nothing. */
export class Plain {
  size = NODE_BYTES;

  /**
   * @param {number} kind
   * @param {boolean | null} json
   */
  constructor(kind, json) {
    this.kind = kind;
    this.json = json;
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
  /**
   * @param {number} kind
   * @param {Node[]} items
   * @param {Key[]} keys of a struct's, a map's or a variant's items
   * @param {number} size
   */
  constructor(kind, items, keys, size) {
    this.kind = kind;
    this.items = items;
    this.keys = keys;
    this.size = size;
    /** @type {unknown} */
    this.json = null;
  }

  /** Makes a new `json` from that of its items. */
  refresh() {
    this.json = this.shape(jsonOf);
    return this;
  }

  /**
   * Its JSON, with what `valueOf` makes of each item.
   * @param {(item: Node, index: number) => unknown} valueOf
   */
  shape(valueOf) {
    const { kind, items, keys } = this;
    if (kind === LIST || kind === TUPLE) return items.map(valueOf);
    if (kind < LIST && kind !== VARIANT) return valueOf(items[0], 0);
    /** @type {Record<Key, unknown>} */
    const object = {};
    for (let index = 0; index < items.length; index++) put(object, keys[index], valueOf(items[index], index));
    return object;
  }

  /**
   * The part of some view's JSON that is in the place of this item.
   * @param {unknown} json
   * @param {number} index
   */
  partOf(json, index) {
    const { kind, keys } = this;
    if (kind < LIST && kind !== VARIANT) return json;
    return /** @type {Record<Key, unknown> | undefined} */ (json)?.[kind === LIST || kind === TUPLE ? index : keys[index]];
  }
}
