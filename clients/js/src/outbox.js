// Messages, from `send` until the game has them.

/** @import { Integer } from "./json.js" */
import { encode } from "./json.js";
import { MESSAGE, write } from "./wire.js";

const MAX_MESSAGE_BYTES = 16 << 10;

/** For one input. */
const MAX_WAITING = 1024;

/** How many may be on their way to one input, and their bytes. */
const [WINDOW, WINDOW_BYTES] = [32, 24 << 10];

/** Well below what a server takes for a flood. A message counts as its bytes and some more. */
const [BYTES_PER_SECOND, EXTRA_BYTES, BURST_SECS] = [128 << 10, 128, 0.5];

/**
 * The messages for one input, of which `inFlight` have been sent in this connection. One that is stuck holds up no other.
 * @typedef {{input: string, waiting: Waiting[], inFlight: number}} Lane
 * @typedef {{number: number, seen: number, step?: [Integer, number], bytes: Uint8Array, wasSent: boolean}} Waiting
 */

/**
 * The number of the message to send: infinite, if there is none or it waits for the server.
 * @param {Lane} lane
 */
function next({ waiting, inFlight }) {
  if (inFlight >= Math.min(WINDOW, waiting.length)) return Infinity;
  const bytes = waiting.slice(0, inFlight + 1).reduce((sum, message) => sum + message.bytes.length, 0);
  return bytes <= WINDOW_BYTES ? waiting[inFlight].number : Infinity;
}

export class Outbox {
  /** How many it has given up. */
  dropped = 0;
  /** In the order of the last welcome. @type {Lane[]} */
  #lanes = [];
  #lastNumber = 0;
  #paidUntil = -Infinity;

  get length() {
    return this.#lanes.reduce((sum, lane) => sum + lane.waiting.length, 0);
  }

  /**
   * @param {string} input
   * @param {unknown} value
   * @param {number} seen the simulated time that the player was shown
   * @param {[Integer, number]} [step]
   */
  push(input, value, seen, step) {
    const lane = this.#lanes.find((lane) => lane.input === input);
    if (!lane) throw notOffered("input", input, this.#lanes.map((lane) => lane.input));
    if (lane.waiting.length >= MAX_WAITING) throw new RangeError(`${MAX_WAITING} messages have yet to reach the game`);
    const bytes = encode("message", value, MAX_MESSAGE_BYTES);
    lane.waiting.push({ number: ++this.#lastNumber, seen, step, bytes, wasSent: false });
  }

  /**
   * @param {string[]} inputs
   * @param {boolean} isLost if so, frames that no longer count may have handled what was sent
   */
  welcome(inputs, isLost) {
    const before = this.length;
    this.#lanes = inputs.map((input) => {
      const waiting = this.#lanes.find((lane) => lane.input === input)?.waiting.splice(0) ?? [];
      return { input, waiting: waiting.filter(({ wasSent }) => !(isLost && wasSent)), inFlight: 0 };
    });
    this.dropped += before - this.length;
  }

  /** The steps that messages were addressed to are gone, so they are due at once. */
  forgetSteps() {
    for (const message of this.#lanes.flatMap((lane) => lane.waiting)) message.step = undefined;
  }

  /** @param {number} number */
  accept(number) {
    for (const lane of this.#lanes) {
      const count = lane.waiting.findIndex((message) => message.number === number) + 1;
      lane.waiting.splice(0, count);
      lane.inFlight = Math.max(0, lane.inFlight - count);
    }
  }

  /** When the next message can be sent: never, while that waits for the server. */
  get readyAt() {
    return this.#lanes.some((lane) => next(lane) < Infinity) ? this.#paidUntil : Infinity;
  }

  /**
   * @param {number} now
   * @param {number[]} out
   */
  write(now, out) {
    while (this.readyAt <= now) {
      const numbers = this.#lanes.map(next);
      const input = numbers.indexOf(Math.min(...numbers));
      const message = this.#lanes[input].waiting[this.#lanes[input].inFlight++];
      const { number, seen, step, bytes } = message;
      write(out, MESSAGE, number, input, Math.round(seen * 1e6), ...(step ? [1, ...step] : [0]), bytes);
      message.wasSent = true;
      this.#paidUntil = Math.max(this.#paidUntil, now - BURST_SECS) + (bytes.length + EXTRA_BYTES) / BYTES_PER_SECOND;
    }
  }
}

/**
 * @param {string} kind
 * @param {string} name
 * @param {string[]} offered
 */
export function notOffered(kind, name, offered) {
  return new RangeError(`the room offers this viewer no ${kind} named ${JSON.stringify(name)} (offered: ${offered.join(", ")})`);
}
