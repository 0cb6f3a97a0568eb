// Reads an event, which is MessagePack with frameloop-value's extensions, as its JSON would be.

import { Bytes } from "./bytes.js";
import { unreadable } from "./error.js";
import { integer, keyOf, put, shortest, textOf } from "./json.js";

const MAX_DEPTH = 520;
const [RUN, UNIT, CHAR, U128, I128, UNIT_VARIANT, VARIANT, STRUCT, PARTIAL_STRUCT] = [0, 1, 2, 3, 4, 5, 6, 7, 8];

/** As the first element of an array, it says what the array is. */
class Mark {
  /**
   * @param {number} type
   * @param {string[]} names
   */
  constructor(type, names) {
    this.type = type;
    this.names = names;
  }
}

/** @param {Uint8Array} bytes big-endian */
const unsigned = (bytes) => bytes.reduce((value, byte) => (value << 8n) | BigInt(byte), 0n);

/** @param {Uint8Array} bytes */
const signed = (bytes) => BigInt.asIntN(8 * bytes.length, unsigned(bytes));

class Reader extends Bytes {
  /**
   * The names of each struct's fields, or a variant's name.
   * @type {string[][]}
   */
  table = [];

  /**
   * @param {number} depth
   * @returns {unknown}
   */
  value(depth) {
    if (depth > MAX_DEPTH) throw unreadable("an event that is nested too deeply");
    const marker = this.byte();
    /** @param {number} first the marker of the narrowest form @param {number} [bytes] of that form */
    const sized = (first, bytes = 1) => this.take(bytes << (marker - first));
    /** @param {number} first @param {number} [bytes] */
    const length = (first, bytes) => Number(unsigned(sized(first, bytes)));
    if (marker < 0x80) return marker;
    if (marker < 0x90) return this.#map(marker & 15, depth);
    if (marker < 0xa0) return this.#array(marker & 15, depth);
    if (marker < 0xc0) return textOf(this.take(marker & 31));
    if (marker < 0xc4) return marker === 0xc0 ? null : marker === 0xc3;
    if (marker < 0xc7) return [...this.take(length(0xc4))];
    if (marker < 0xca) return this.#extension(length(0xc7));
    if (marker === 0xca) return shortest(this.view(4).getFloat32(0));
    if (marker === 0xcb) return this.view(8).getFloat64(0);
    if (marker < 0xd0) return integer(unsigned(sized(0xcc)));
    if (marker < 0xd4) return integer(signed(sized(0xd0)));
    if (marker < 0xd9) return this.#extension(1 << (marker - 0xd4));
    if (marker < 0xdc) return textOf(this.take(length(0xd9)));
    if (marker < 0xde) return this.#array(length(0xdc, 2), depth);
    if (marker < 0xe0) return this.#map(length(0xde, 2), depth);
    return marker - 0x100;
  }

  /** @param {number} length */
  #extension(length) {
    const type = this.byte();
    const data = this.take(length);
    if (type === RUN) return [...data];
    if (type === UNIT) return null;
    if (type === CHAR) return textOf(data);
    if (length > 16) throw unreadable("an event with a number of over 128 bits");
    if (type === U128 || type === I128) return type === U128 ? unsigned(data) : signed(data);
    const names = type > PARTIAL_STRUCT ? [] : this.table[Number(unsigned(data))];
    if (!names) throw unreadable("an event with a name that it has not given");
    return type === UNIT_VARIANT ? names[0] : new Mark(type, names);
  }

  /**
   * @param {number} length
   * @param {number} depth
   */
  #array(length, depth) {
    const items = [];
    while (items.length < length) items.push(this.value(depth + 1));
    const [mark] = items;
    if (!(mark instanceof Mark)) return items;
    // The others are `Some` and a newtype, which JSON does not show.
    if (![VARIANT, STRUCT, PARTIAL_STRUCT].includes(mark.type)) return items[1];
    /** @type {Record<string, unknown>} */
    const object = {};
    for (const [index, name] of mark.names.entries()) put(object, name, items[index + 1]);
    return object;
  }

  /**
   * @param {number} length
   * @param {number} depth
   */
  #map(length, depth) {
    /** @type {Record<string, unknown>} */
    const object = {};
    for (let entry = 0; entry < length; entry++) put(object, keyOf(this.value(depth + 1)), this.value(depth + 1));
    return object;
  }
}

/** @param {Uint8Array} bytes */
export function readEvent(bytes) {
  const reader = new Reader(bytes);
  const table = reader.byte() === 0x92 && reader.value(0);
  if (!Array.isArray(table)) throw unreadable("an event of another format");
  reader.table = table.map((entry) => (Array.isArray(entry) ? entry : Object.keys(entry ?? {})));
  return reader.value(0);
}
