// Messages, from `send` until the game has them.

/** @import { Integer } from "./json.js" */
import { encode } from "./json.js";
import { MESSAGE, write } from "./wire.js";

const MAX_MESSAGE_BYTES = 16 << 10;
const MAX_WAITING = 1024;

/** How many may be on their way, and their bytes. */
const [WINDOW, WINDOW_BYTES] = [32, 24 << 10];

/** Well below what a server takes for a flood. A message counts as its bytes and some more. */
const [BYTES_PER_SECOND, EXTRA_BYTES, BURST_SECS] = [128 << 10, 128, 0.5];

export class Outbox {
  /** How many it has given up. */
  dropped = 0;
  /** @type {string[]} */
  #inputs = [];
  /** @type {{number: number, input: string, seen: number, step?: [Integer, number], bytes: Uint8Array, wasSent: boolean}[]} */
  #waiting = [];
  /** How many of those have been sent in this connection. */
  #inFlight = 0;
  #lastNumber = 0;
  #paidUntil = -Infinity;

  get length() {
    return this.#waiting.length;
  }

  /**
   * @param {string} input
   * @param {unknown} value
   * @param {number} seen the simulated time that the player was shown
   * @param {[Integer, number]} [step]
   */
  push(input, value, seen, step) {
    if (!this.#inputs.includes(input)) throw notOffered("input", input, this.#inputs);
    if (this.length >= MAX_WAITING) throw new RangeError(`${MAX_WAITING} messages have yet to reach the game`);
    const bytes = encode("message", value, MAX_MESSAGE_BYTES);
    this.#waiting.push({ number: ++this.#lastNumber, input, seen, step, bytes, wasSent: false });
  }

  /**
   * @param {string[]} inputs
   * @param {boolean} isLost if so, frames that no longer count may have handled what was sent
   */
  welcome(inputs, isLost) {
    const kept = this.#waiting.filter(({ input, wasSent }) => inputs.includes(input) && !(isLost && wasSent));
    this.dropped += this.length - kept.length;
    this.#waiting = kept;
    this.#inFlight = 0;
    this.#inputs = inputs;
  }

  /** The steps that messages were addressed to are gone, so they are due at once. */
  forgetSteps() {
    for (const message of this.#waiting) message.step = undefined;
  }

  /** @param {number} number */
  accept(number) {
    while (this.#waiting[0]?.number <= number) {
      this.#waiting.shift();
      this.#inFlight = Math.max(0, this.#inFlight - 1);
    }
  }

  /** When the next message can be sent: never, while that waits for the server. */
  get readyAt() {
    if (this.#inFlight >= Math.min(WINDOW, this.length)) return Infinity;
    const bytes = this.#waiting.slice(0, this.#inFlight + 1).reduce((sum, message) => sum + message.bytes.length, 0);
    return bytes <= WINDOW_BYTES ? this.#paidUntil : Infinity;
  }

  /**
   * @param {number} now
   * @param {number[]} out
   */
  write(now, out) {
    while (this.readyAt <= now) {
      const message = this.#waiting[this.#inFlight++];
      const { number, input, seen, step, bytes } = message;
      write(out, MESSAGE, number, this.#inputs.indexOf(input), Math.round(seen * 1e6), ...(step ? [1, ...step] : [0]), bytes);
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
