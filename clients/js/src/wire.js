// The packets of frameloop-net's src/wire.md, which are postcard.

/** @import { Integer } from "./json.js" */
/** @import { Timing } from "./pacer/pacer.js" */
import { Bytes } from "./bytes.js";
import { unreadable } from "./error.js";
import { bytesOf, integer, textOf } from "./json.js";

export const MAX_BATCH_BYTES = 32 << 20;
export const MAX_TOKEN_BYTES = 8 << 10;
export const MAX_NAME_BYTES = 256;
const MAX_LISTED = 32;
const LISTED_AGES = 12;
const MAGIC = [0x66, 0x6c, 1];

/** The first number of each packet that a client sends. */
export const [SEEN, HEARD, CONTROL, MESSAGE, LEAVE] = [0, 1, 2, 3, 4];

/**
 * @typedef {{branch: Integer, seconds: number, step: number}} Stamp
 * @typedef {{room: string, player?: Integer, run: Integer, isLost: boolean, inputs: string[], outputs: string[]}} Welcome
 * @typedef {{type: "close", why: "again" | "over" | "refused" | "replaced" | "failed", reason: string}
 *   | {type: "redirect", address: string, room: string}
 *   | {type: "nodes", nodes: string[]}
 *   | {type: "welcome"} & Welcome
 *   | {type: "view", number: number, baseline: number, stamp: Stamp, bits: Uint8Array}
 *   | {type: "timing", branch: Integer, timing: Timing}
 *   | {type: "pace", isPaused: boolean, speed: number}
 *   | {type: "accepted", number: number}
 *   | {type: "event", output: number, value: Uint8Array | null}} Packet
 */

/**
 * Appends fields to a message.
 * @param {number[]} out
 * @param {(Integer | string | Uint8Array)[]} fields
 */
export function write(out, ...fields) {
  for (const field of fields) {
    if (typeof field === "string") write(out, bytesOf(field));
    else if (typeof field === "object") {
      write(out, field.length);
      for (const byte of field) out.push(byte);
    } else {
      let rest = BigInt(field);
      for (; rest > 127n; rest >>= 7n) out.push(Number(rest & 127n) | 128);
      out.push(Number(rest));
    }
  }
}

/** @param {{room: string, token: string, session: Integer, attempt: number, run: Integer, heard: [string, number][]}} greeting */
export function greet({ room, token, session, attempt, run, heard }) {
  const out = [...MAGIC];
  write(out, room, token, session, attempt, run, heard.length, ...heard.flat());
  return out;
}

class Fields extends Bytes {
  integer() {
    let value = 0n;
    for (let shift = 0n; shift < 70n; shift += 7n) {
      const byte = this.byte();
      value |= BigInt(byte & 127) << shift;
      if (byte < 128) return integer(value);
    }
    throw unreadable("a number of over 64 bits");
  }

  number() {
    return Number(this.integer());
  }

  float() {
    return this.view(8).getFloat64(0, true);
  }

  bytes() {
    return this.take(this.number());
  }

  name() {
    const bytes = this.bytes();
    if (bytes.length > MAX_NAME_BYTES) throw unreadable("a name that is too long");
    return textOf(bytes);
  }

  names() {
    const length = this.number();
    if (length > MAX_LISTED) throw unreadable("too many names");
    return Array.from({ length }, () => this.name());
  }
}

/**
 * @param {Uint8Array} batch
 * @returns {Generator<Packet>}
 */
export function* packets(batch) {
  const read = new Fields(batch);
  while (read.left > 0) yield packet(read);
}

/**
 * @param {Fields} read
 * @returns {Packet}
 */
function packet(read) {
  switch (read.number()) {
    case 0: {
      const why = /** @type {const} */ (["again", "over", "refused", "replaced"])[read.number()] ?? "failed";
      return { type: "close", why, reason: textOf(read.bytes()) };
    }
    case 1:
      return { type: "redirect", address: read.name(), room: read.name() };
    case 2:
      return { type: "nodes", nodes: read.names() };
    case 3: {
      const welcome = { room: read.name(), player: read.byte() ? read.integer() : undefined, run: read.integer(), isLost: read.byte() > 0 };
      // Whether it has controls. If not, no timing comes, and so none is sent.
      read.byte();
      return { type: "welcome", ...welcome, inputs: read.names(), outputs: read.names() };
    }
    case 4: {
      const numbers = { number: read.number(), baseline: read.number() };
      const stamp = { branch: read.integer(), seconds: read.number() / 1e6, step: read.number() };
      return { type: "view", ...numbers, stamp, bits: read.bytes() };
    }
    case 5: {
      const branch = read.integer();
      const place = { clock: read.number(), at_us: read.number(), step: read.number(), beyond: read.float(), rate: read.float() };
      const early = read.byte() ? read.number() : null;
      const early_us = early === null ? null : (early >>> 1) ^ -(early & 1);
      const arrivals = { newest: read.number(), ages: Array.from({ length: LISTED_AGES }, () => read.number()) };
      return { type: "timing", branch, timing: { branch: Number(branch), ...place, early_us, ...arrivals } };
    }
    case 6:
      return { type: "pace", isPaused: read.byte() > 0, speed: read.float() };
    case 7:
      return { type: "accepted", number: read.number() };
    case 8:
      return { type: "event", output: read.number(), value: read.bytes() };
    case 9:
      return { type: "event", output: read.number(), value: null };
    default:
      throw unreadable("a packet of no known kind");
  }
}
