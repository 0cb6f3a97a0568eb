// Events, from their arrival until the game's listeners have them.

import { fenced, unreadable } from "./error.js";
import { readEvent } from "./event.js";
import { notOffered } from "./outbox.js";
import { HEARD, write } from "./wire.js";

/** While an output has no listener, its latest events are kept up to these bounds. */
const [MAX_EVENTS, MAX_BYTES] = [1024, 2 << 20];

/** @typedef {{hear: (event: any) => void, miss?: () => void}} Listener */

class Queue {
  /** @type {Set<Listener>} */
  listeners = new Set();
  /** How many have come, and how many of those the server knows of. */
  count = 0;
  told = 0;
  /**
   * `null` stands where events may have been missed.
   * @type {({event: unknown, size: number} | null)[]}
   */
  #unread = [];
  #bytes = 0;

  /** @param {Uint8Array | null} bytes */
  push(bytes) {
    this.#unread.push(bytes && { event: readEvent(bytes), size: bytes.length });
    this.#bytes += bytes?.length ?? 0;
    while (!this.listeners.size && (this.#unread.length > MAX_EVENTS || this.#bytes > MAX_BYTES)) {
      for (const lost of this.#unread.splice(0, 2, null)) this.#bytes -= lost?.size ?? 0;
    }
  }

  deliver() {
    while (this.listeners.size && this.#unread.length) {
      const next = this.#unread.shift();
      this.#bytes -= next?.size ?? 0;
      for (const { hear, miss } of [...this.listeners]) fenced(() => (next ? hear(next.event) : miss?.()));
    }
  }
}

export class Inbox {
  /** @type {Map<string, Queue>} */
  #queues = new Map();
  /**
   * The outputs of the last welcome.
   * @type {string[] | undefined}
   */
  #offered;

  /** @param {string} output */
  #queue(output) {
    const queue = this.#queues.get(output) ?? new Queue();
    this.#queues.set(output, queue);
    return queue;
  }

  /**
   * @param {string} output
   * @param {Listener} listener
   */
  listen(output, listener) {
    if (this.#offered && !this.#queues.has(output)) throw notOffered("output", output, this.#offered);
    const { listeners } = this.#queue(output);
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  /** @returns {[string, number][]} */
  get heard() {
    return this.#offered?.map((output) => [output, this.#queue(output).count]) ?? [];
  }

  /** @param {string[]} outputs */
  welcome(outputs) {
    for (const [output, queue] of this.#queues) {
      if (!this.#offered?.includes(output)) queue.count = 0;
      if (!outputs.includes(output) && !queue.listeners.size) this.#queues.delete(output);
      queue.told = queue.count;
    }
    this.#offered = outputs;
    for (const output of outputs) this.#queue(output);
  }

  /**
   * @param {number} index
   * @param {Uint8Array | null} event
   */
  push(index, event) {
    const output = this.#offered?.[index];
    if (output === undefined) throw unreadable("an event of an output that it has not named");
    const queue = this.#queue(output);
    queue.count += 1;
    queue.push(event);
  }

  /** The match has ended while the client was away. */
  missTheRest() {
    for (const output of this.#offered ?? []) this.#queue(output).push(null);
  }

  deliver() {
    for (const queue of this.#queues.values()) queue.deliver();
  }

  get hasNews() {
    return [...this.#queues.values()].some(({ count, told }) => count > told);
  }

  /** @param {number[]} out */
  write(out) {
    for (const [index, output] of this.#offered?.entries() ?? []) {
      const queue = this.#queue(output);
      if (queue.count > queue.told) write(out, HEARD, index, (queue.told = queue.count));
    }
  }
}
