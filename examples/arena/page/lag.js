// A WebSocket on a slow link. Like TCP, it delays messages unevenly and never reorders them.

/** Each message's delay is off by up to this share, either way. */
const JITTER = 0.2;
/** Several seconds' worth. Beyond it, as when a hidden tab's timers sleep, the oldest go early. */
const MAX_WAITING = 1024;

class Delay {
  /** @type {{dueMs: number, deliver: () => void}[]} */
  #waiting = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @type {(meanMs: number, deliver: () => void) => void} */
  pass(meanMs, deliver) {
    this.#waiting.push({ dueMs: performance.now() + meanMs * (1 + JITTER * (2 * Math.random() - 1)), deliver });
    this.release();
  }

  release(untilMs = performance.now()) {
    const waiting = this.#waiting;
    while (waiting.length > MAX_WAITING || waiting[0]?.dueMs <= untilMs) waiting.shift()?.deliver();
    clearTimeout(this.#timer);
    if (waiting.length) this.#timer = setTimeout(() => this.release(), waiting[0].dueMs - performance.now());
  }
}

/** @param {() => number} lagMs the round trip to add */
export function withLag(lagMs) {
  return class extends WebSocket {
    #up = new Delay();

    /** @param {string | URL} url */
    constructor(url) {
      super(url);
      const down = new Delay();
      for (const type of /** @type {const} */ (["message", "close", "error"])) {
        this.addEventListener(type, (/** @type {any} */ event) => {
          event.stopImmediatePropagation();
          down.pass(lagMs() / 2, () => this[`on${type}`]?.(event));
        });
      }
    }

    /** @type {WebSocket["send"]} */
    send(bytes) {
      this.#up.pass(lagMs() / 2, () => this.readyState === WebSocket.OPEN && super.send(bytes));
    }

    close() {
      this.#up.release(Infinity);
      super.close();
    }
  };
}
