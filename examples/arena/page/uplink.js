// How long values take to reach the server: crates/frameloop-core/src/pacer/uplink.rs, which gives the reasons.

/** @import { Timing } from "./pacer.js" */
/** @typedef {{step: number, made: number, arrived: number}} Answer */

const GUESSED_SECS = 0.1;
const MAX_ROUND_TRIP_SECS = 5;
const MAX_UNANSWERED = 1024;
const RECENT = 18;
const MEAN_OF = 200;
const HISTORY = 2048;
const TAIL = 0.005;
const BUNCH_SECS = 0.075;
const BUNCH_STEPS = 5;
const TOGETHER_SECS = 0.002;
const OUTAGE_SECS = 0.05;
const AGE_UNIT_SECS = 1e-4;

export class Uplink {
  /** @type {{step: number, made: number}[]} */
  #unanswered = [];
  #delay = 0;
  #weight = 0;
  /** @type {number[]} */
  #recent = [];
  /** @type {number[]} */
  #excesses = [];
  #jitter = 0;
  #spread = 0;
  #wayBack = 0;

  delay() {
    return this.#delay;
  }

  margin() {
    const doubt = 10 / (this.#excesses.length + 10);
    return this.#spread * (1 + doubt) + Math.min(0.0025 + this.#spread / 4, 0.007);
  }

  isGuessing() {
    return this.#excesses.length === 0;
  }

  roundTrip() {
    return this.#weight > 0 ? Math.max(0, this.#delay - this.#wayBack) : undefined;
  }

  /**
   * @param {number} now
   * @param {Timing} timing
   */
  heldUp(now, timing) {
    return Math.max(0, this.#wayBack - (timing.at_us / 1e6 - now));
  }

  /**
   * @param {number} start
   * @param {number} end
   * @param {number} now
   */
  made(start, end, now) {
    for (let step = start; step < end; step++) this.#unanswered.push({ step, made: now });
    this.#unanswered.splice(0, this.#unanswered.length - MAX_UNANSWERED);
  }

  forgetUnanswered() {
    this.#unanswered = [];
  }

  /**
   * @param {number} now
   * @param {Timing} timing
   */
  observe(now, timing) {
    const wayBack = timing.at_us / 1e6 - now;
    if (!(this.#delay - wayBack >= -GUESSED_SECS && this.#delay - wayBack < MAX_ROUND_TRIP_SECS)) {
      [this.#unanswered, this.#recent, this.#excesses] = [[], [], []];
      this.#weight = this.#jitter = this.#spread = 0;
    }
    if (this.#weight === 0) [this.#delay, this.#wayBack] = [wayBack + GUESSED_SECS, wayBack];
    this.#wayBack += Math.max(wayBack - this.#wayBack, -GUESSED_SECS) / 8;

    const bunches = this.#answers(timing);
    for (const bunch of bunches) {
      const [first, last] = [bunch[0], bunch[bunch.length - 1]];
      if (last.step - first.step >= BUNCH_STEPS && last.made - first.made >= BUNCH_SECS) continue;
      for (const { made, arrived } of bunch) if (arrived - made >= wayBack - TOGETHER_SECS) this.#add(arrived - made);
    }
    if (bunches.length > 0 && this.#weight > 0) this.#measure();
  }

  /**
   * The arrivals that are news, in bunches of those that came together.
   * @param {Timing} timing
   */
  #answers({ at_us, newest, ages }) {
    /** @type {Answer[][]} */
    const bunches = [];
    for (let back = ages.length - 1; back >= 0; back--) {
      const index = ages[back] > 0 ? this.#unanswered.findLastIndex(({ step }) => step === newest - back) : -1;
      if (index < 0) continue;
      const answer = { ...this.#unanswered.splice(index, 1)[0], arrived: at_us / 1e6 - (ages[back] - 1) * AGE_UNIT_SECS };
      const bunch = bunches.at(-1);
      if (bunch && Math.abs(bunch[bunch.length - 1].arrived - answer.arrived) <= TOGETHER_SECS) bunch.push(answer);
      else bunches.push([answer]);
    }
    return bunches;
  }

  /** @param {number} delay */
  #add(delay) {
    const most = this.isGuessing() ? Infinity : this.#jitter + 0.002;
    this.#weight = Math.min(this.#weight + 1, MEAN_OF);
    this.#delay += Math.min(most, Math.max(-most, delay - this.#delay)) / this.#weight;
    if (this.#recent.push(delay) <= RECENT) return;

    if (!this.isGuessing() && Math.abs(exceededBy(0.5, this.#recent) - this.#delay) > most) {
      [this.#delay, this.#weight, this.#recent] = [exceededBy(0.5, this.#recent.slice(RECENT / 2)), RECENT / 2, []];
      return;
    }
    const excess = this.#recent.splice(0, 1)[0] - this.#delay;
    if (excess <= 2 * this.#spread + OUTAGE_SECS && this.#excesses.push(excess) > HISTORY) this.#excesses.shift();
  }

  #measure() {
    const more = this.#excesses.length < RECENT ? this.#recent.map((delay) => delay - this.#delay) : [];
    const sorted = Float64Array.from(this.#excesses.concat(more)).sort();
    if (sorted.length === 0) return;
    this.#jitter = pick(0.25, sorted) - pick(0.75, sorted);
    this.#spread = Math.max(0, pick(TAIL, sorted));
  }
}

/**
 * The one of these values that this share of them is above.
 * @param {number} share
 * @param {number[]} values
 */
const exceededBy = (share, values) => pick(share, Float64Array.from(values).sort());

/**
 * @param {number} share
 * @param {Float64Array} sorted
 */
const pick = (share, sorted) => sorted[sorted.length - 1 - Math.trunc(sorted.length * share)];
