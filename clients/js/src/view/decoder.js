// From one view and a difference to the next view.

/** @import { Node, View } from "./node.js" */
import { join } from "../bytes.js";
import { keyOf, textOf } from "../json.js";
import { Bits, damaged } from "./bits.js";
import { BIG, BOOL, Blob, Container, LIST, MAP, NODE_BYTES, Plain, SOME, STRUCT, TEXT, UNIT, UNIT_VARIANT, VARIANT } from "./node.js";
import { Numeric } from "./numeric.js";

export const MAX_VIEW_BYTES = 16 << 20;
const MAX_DEPTH = 128;
const MAX_NAMES = 4096;
const MAX_NAME_BYTES = 1024;
/** Of an `i128`, with its sign. */
const MAX_DIGITS = 40;

const [KEEP, CHANGE, INSERT] = [0, 1, 2];

const misfit = () => damaged("it does not fit the view before it");

/** @param {number} size */
function checkSize(size) {
  if (size > MAX_VIEW_BYTES) throw damaged(`it takes over ${MAX_VIEW_BYTES} bytes`);
  return size;
}

/** Follows the views of one connection. After an error it is of no more use. */
export class ViewDecoder {
  /** @type {{text: string, variant: Blob}[]} */
  #names = [];
  /** @type {Node | undefined} */
  #last;
  /** Counts the views. */
  #number = 0;
  /** The size of what this view has brought whole. */
  #added = 0;
  #bits = new Bits(new Uint8Array());

  /**
   * @param {Uint8Array} bytes
   * @returns {View}
   */
  decode(bytes) {
    const bits = (this.#bits = new Bits(bytes));
    this.#number += 1;
    this.#added = 0;
    for (let count = bits.count(0); count > 0; count--) {
      const name = bits.bytes();
      if (this.#names.length >= MAX_NAMES || name.length > MAX_NAME_BYTES) throw damaged("it has too many names, or one that is too long");
      this.#names.push({ text: textOf(name), variant: new Blob(UNIT_VARIANT, name) });
    }
    if (!bits.bit()) this.#last = this.#whole(0);
    else if (!this.#last) throw misfit();
    else if (bits.bit()) this.#last = this.#change(this.#last, 0);
    bits.finish();
    return { node: this.#last, json: this.#last.json };
  }

  #name() {
    const name = this.#names[this.#bits.count(3)];
    if (!name) throw damaged("it uses a name that it has not given");
    return name;
  }

  /**
   * @param {number} kind
   * @param {Uint8Array} bytes
   */
  #blob(kind, bytes) {
    checkSize((this.#added += bytes.length));
    if (kind === BIG && bytes.length > MAX_DIGITS) throw damaged("a number in it has over 128 bits");
    return new Blob(kind, bytes);
  }

  /**
   * @param {number} depth
   * @returns {Node}
   */
  #whole(depth) {
    const bits = this.#bits;
    const kind = bits.bits(5);
    checkSize((this.#added += NODE_BYTES));
    if (kind > MAP || depth > MAX_DEPTH) throw damaged("a value in it is of no kind, or is nested too deeply");
    if (kind <= BOOL) return new Plain(kind, kind <= UNIT ? null : bits.bit());
    if (kind < TEXT) return new Numeric(kind, bits);
    if (kind < SOME) return kind === UNIT_VARIANT ? this.#name().variant : this.#blob(kind, bits.bytes());
    const made = new Container(kind, [], kind === VARIANT ? [this.#name().text] : [], NODE_BYTES);
    for (let count = kind < LIST ? 1 : bits.count(2); count > 0; count--) this.#insert(made, depth + 1);
    return made.refresh();
  }

  /**
   * @param {Container} made
   * @param {number} depth
   */
  #insert(made, depth) {
    if (made.kind === STRUCT) made.keys.push(this.#name().text);
    if (made.kind === MAP) made.keys.push(keyOf(this.#whole(depth).json));
    const item = this.#whole(depth);
    made.items.push(item);
    made.size = checkSize(made.size + item.size);
  }

  /**
   * @param {Node} old
   * @param {number} depth
   * @returns {Node}
   */
  #change(old, depth) {
    if (old instanceof Numeric) return old.move(this.#bits, this.#number);
    if (old instanceof Container) return old.kind < LIST || this.#bits.bit() ? this.#changeItems(old, depth + 1) : this.#edit(old, depth + 1);
    if (old instanceof Blob) return old.kind === UNIT_VARIANT ? this.#name().variant : this.#splice(old);
    if (old.kind !== BOOL) throw misfit();
    return new Plain(BOOL, !old.json);
  }

  /**
   * The items stay in their places. While none is replaced, as when only numbers move, the container stays too.
   * @param {Container} old
   * @param {number} depth
   */
  #changeItems(old, depth) {
    const { kind, items } = old;
    let made = old;
    for (let index = 0; index < items.length; index++) {
      if (kind >= LIST) index += this.#bits.count(0);
      if (index > items.length) throw misfit();
      if (index === items.length) break;
      const item = this.#change(items[index], depth);
      if (item === items[index]) continue;
      if (made === old) made = new Container(kind, items.slice(), old.keys, old.size);
      made.items[index] = item;
      made.size += item.size - items[index].size;
    }
    checkSize(made.size);
    return made.refresh();
  }

  /**
   * An old item can be used once, which bounds the work.
   * @param {Container} old
   * @param {number} depth
   */
  #edit(old, depth) {
    const bits = this.#bits;
    const made = new Container(old.kind, [], [], NODE_BYTES);
    const isUsed = new Uint8Array(old.items.length);
    const length = bits.count(2);
    let cursor = 0;
    while (made.items.length < length) {
      const edit = bits.bits(2);
      if (edit === INSERT) this.#insert(made, depth);
      else if (edit !== KEEP && edit !== CHANGE) cursor += Number(bits.number(2).unzigzag().toInteger(true));
      else {
        for (let count = edit === KEEP ? 1 + bits.count(0) : 1; count > 0; count--, cursor++) {
          if (isUsed[cursor] !== 0) throw misfit();
          isUsed[cursor] = 1;
          const item = edit === KEEP ? old.items[cursor] : this.#change(old.items[cursor], depth);
          if (old.kind >= STRUCT) made.keys.push(old.keys[cursor]);
          made.items.push(item);
          made.size = checkSize(made.size + item.size);
        }
      }
    }
    if (made.items.length > length) throw misfit();
    return made.refresh();
  }

  /** @param {Blob} old */
  #splice({ kind, bytes }) {
    const bits = this.#bits;
    const parts = [];
    let at = 0;
    for (let count = bits.count(1); count > 0; count--) {
      parts.push(bytes.subarray(at, (at += bits.count(3))));
      at += bits.count(3);
      if (at > bytes.length || parts.length > 2 * bytes.length + 1) throw misfit();
      parts.push(bits.bytes());
    }
    return this.#blob(kind, join([...parts, bytes.subarray(at)]));
  }
}
