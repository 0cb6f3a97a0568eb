// One direction of a slow link. Like TCP, it delays messages unevenly and never reorders them.

/** Each message's delay is off by up to this share, either way. */
const JITTER = 0.2;
/** Several seconds' worth. Beyond it, as when a hidden tab's timers sleep, the oldest go early. */
const MAX_WAITING = 1024;

export class Delay {
  /** @type {{dueMs: number, deliver: () => void}[]} */
  #waiting = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {number} meanMs
   * @param {() => void} deliver
   */
  pass(meanMs, deliver) {
    this.#waiting.push({ dueMs: performance.now() + meanMs * (1 + JITTER * (2 * Math.random() - 1)), deliver });
    this.#release();
  }

  /** Delivers all that is waiting, now. */
  flush() {
    for (const { deliver } of this.#waiting.splice(0)) deliver();
  }

  #release() {
    const waiting = this.#waiting;
    while (waiting.length > MAX_WAITING || waiting[0]?.dueMs <= performance.now()) waiting.shift()?.deliver();
    clearTimeout(this.#timer);
    if (waiting.length) this.#timer = setTimeout(() => this.#release(), waiting[0].dueMs - performance.now());
  }
}
