// How long timings take to reach the client: crates/frameloop-core/src/pacer/downlink.rs, which gives the reasons.

const CHANGE_SECS = 0.15;
const LASTING_SECS = 0.15;
const LEAP_SECS = 0.4;

export class Downlink {
  #wayBack;
  /** @type {number | undefined} */
  #slowSince;

  /** @param {number} wayBack */
  constructor(wayBack) {
    this.#wayBack = wayBack;
  }

  wayBack() {
    return this.#wayBack;
  }

  /**
   * Says whether a clock may have leapt.
   * @param {number} now
   * @param {number} wayBack
   */
  observe(now, wayBack) {
    const heldUp = this.#wayBack - wayBack;
    if (Math.abs(heldUp) < CHANGE_SECS) {
      [this.#wayBack, this.#slowSince] = [this.#wayBack - heldUp / 8, undefined];
      return false;
    }
    this.#slowSince ??= now;
    if (heldUp > 0 && Math.abs(now - this.#slowSince) < LASTING_SECS) return false;
    [this.#wayBack, this.#slowSince] = [wayBack, undefined];
    return heldUp > LEAP_SECS;
  }
}
