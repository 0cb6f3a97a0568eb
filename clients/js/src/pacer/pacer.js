// Says which steps to produce now. It is `frameloop::Pacer`, operation for operation, with times in seconds.
//
// The reasons are given in crates/frameloop-core/src/pacer.rs. e2e/pacer.test.js fails if the two differ.

import { Uplink } from "./uplink.js";

/**
 * @typedef {object} Timing
 * @property {number} branch
 * @property {number} clock
 * @property {number} at_us
 * @property {number} step
 * @property {number} beyond
 * @property {number} rate
 * @property {number | null} early_us
 * @property {number} newest
 * @property {number[]} ages
 */

const STALE_SECS = 0.5;
const MAX_SLEW = 0.1;
const FAR_SECS = 0.06;
const MAX_BEHIND_SECS = 0.25;
const MAX_DUE = 1024;
const REPEATED_STEPS = 5;
const MAX_MARGIN_SECS = 0.5;
const MAX_MARGIN_STEPS = 48;
const MIN_RESTART_SECS = 0.05;
const MAX_RESTART_SECS = 5;
const MAX_POLL_SECS = 0.25;
const MAX_RATE = 1e10;
const MAX_BEYOND = 1e15;
/** Lower than Rust's, since a script can count no further than twice this. */
const MAX_STEP = 2 ** 52;

const SPACING_HISTORY = 2048;
const CLEAN_MARGIN_SECS = 0.004;
const MAX_RATIO = 4;
const MAX_LOSSES = 1.5;

/** How far apart the steps were from which the margin has been learnt: crates/frameloop-core/src/pacer/spacing.rs. */
class Spacing {
  /** @type {number[]} */
  #periods = [];
  #shortfall = 0;
  #most = 0;

  /**
   * @param {number} steps
   * @param {number} rate
   */
  made(steps, rate) {
    for (let step = 0; step < steps; step++) this.#periods.push(1 / rate);
    this.#periods.splice(0, this.#periods.length - SPACING_HISTORY);
  }

  /** @param {number} rate */
  observe(rate) {
    const [period, total] = [1 / rate, this.#periods.reduce((sum, each) => sum + each, 0)];
    const learnt = total / Math.max(this.#periods.length, 1);
    const ratio = rate > 0 && total > 0 && period > learnt ? Math.min(period / learnt, MAX_RATIO) : 1;
    this.#shortfall = Math.sqrt(ratio * Math.sqrt(ratio)) - 1;
    this.#most = ratio > 1 ? MAX_LOSSES * (ratio - 1) * learnt : 0;
  }

  /** @param {number} margin */
  extra(margin) {
    return Math.min(Math.max(0, margin - CLEAN_MARGIN_SECS) * this.#shortfall, this.#most);
  }
}

export class Pacer {
  /** @type {{timing: Timing, heard: number} | undefined} */
  #newest;
  /** @type {number | undefined} */
  #formerClock;
  #uplink = new Uplink();
  #spacing = new Spacing();
  #offset = 0;
  /** @type {number | undefined} */
  #lastCall;
  #poll = 0;
  #given = 0;
  /** @type {{heard: number, given: number} | undefined} */
  #branched;
  /** @type {{fromStep: number, at: number} | undefined} */
  #restart;

  /**
   * @param {number} now
   * @param {Timing} timing
   */
  observe(now, timing) {
    if (!isPossible(timing) || this.#isOutdated(now, timing)) return;
    this.#noticeGap(now);
    const before = this.#newest?.timing;
    if (before && before.clock !== timing.clock) {
      this.#formerClock = before.clock;
      this.#uplink.forgetClocks();
      this.#restart = { fromStep: this.#restart?.fromStep ?? before.step, at: timing.at_us / 1e6 };
    }
    if (before && (before.branch !== timing.branch || this.#hasRestarted(timing))) {
      this.#branched = { heard: now, given: this.#given };
      [this.#given, this.#restart] = [0, undefined];
      this.#uplink.forgetUnanswered();
    }
    this.#uplink.observe(now, timing);
    this.#spacing.observe(timing.rate);
    this.#newest = { timing, heard: now - this.#uplink.heldUp(now, timing) };
    if (this.#uplink.isGuessing() || Math.abs(this.#wantedOffset() - this.#offset) > FAR_SECS) {
      this.#offset = this.#wantedOffset();
    }
  }

  /**
   * @param {number} now
   * @returns {[start: number, end: number]} The steps from `start` to before `end`.
   */
  due(now) {
    this.#followCalls(now);
    const [next, position] = [this.#given + 1, this.position(now)];
    if (!this.#newest || position === undefined) return [next, next];
    const [last, { rate }] = [Math.min(whole(position), MAX_STEP), this.#newest.timing];
    if (last < next) return [next, next];
    const isFar = last - next > (MAX_BEHIND_SECS + this.#poll) * rate;
    const inTime = last - whole((this.#margin() + this.#poll) * rate);
    const first = Math.max(isFar ? Math.max(next, inTime) : next, last - (MAX_DUE - 1));
    [this.#given, this.#restart] = [last, undefined];
    if (!this.#mayBeMistaken(last, now, rate)) {
      this.#uplink.made(first, last + 1, now);
      this.#spacing.made(last + 1 - first, rate);
    }
    return [first, last + 1];
  }

  /**
   * The step that the client is at, with the fraction of the next, unless it stands still.
   * @param {number} now
   */
  position(now) {
    if (!this.#newest) return undefined;
    const { timing: { step, beyond, at_us, rate }, heard } = this.#newest;
    return now - heard < STALE_SECS && rate > 0 ? step + beyond + (now + this.#offset - at_us / 1e6) * rate : undefined;
  }

  /** How long before its step's frame a value is produced, once one has arrived. */
  lead() {
    const roundTrip = this.roundTrip();
    return roundTrip === undefined ? undefined : Math.max(0, this.#offset - this.#uplink.delay() + roundTrip / 2);
  }

  roundTrip() {
    return this.#uplink.roundTrip();
  }

  /**
   * @param {number} now
   * @param {Timing} timing
   */
  #isOutdated(now, timing) {
    if (!this.#newest) return false;
    const { timing: newest, heard } = this.#newest;
    if (timing.clock !== newest.clock) {
      return Math.abs(now - heard) < STALE_SECS && (timing.clock === this.#formerClock || timing.branch < newest.branch);
    }
    const order = timing.branch - newest.branch || timing.at_us - newest.at_us;
    return order < 0 || (order === 0 && JSON.stringify(timing) === JSON.stringify(newest));
  }

  /** @param {Timing} timing */
  #hasRestarted(timing) {
    if (this.#restart && timing.step >= this.#restart.fromStep) this.#restart = undefined;
    if (!this.#restart) return false;
    const heardFor = timing.at_us / 1e6 - this.#restart.at;
    if (heardFor >= MAX_RESTART_SECS) this.#restart.at = timing.at_us / 1e6;
    return heardFor >= MIN_RESTART_SECS && heardFor < MAX_RESTART_SECS;
  }

  /**
   * @param {number} step
   * @param {number} now
   * @param {number} rate
   */
  #mayBeMistaken(step, now, rate) {
    if (!this.#branched) return false;
    const { heard, given } = this.#branched;
    const mixedSecs = (this.roundTrip() ?? 0) + this.#margin() + REPEATED_STEPS / rate;
    return now >= heard && now < heard + mixedSecs && step + (mixedSecs + STALE_SECS) * rate >= given;
  }

  /** @param {number} now */
  #noticeGap(now) {
    if (this.#lastCall !== undefined && now - this.#lastCall > 3 * this.#poll + 0.03) this.#uplink.forgetUnanswered();
  }

  /** @param {number} now */
  #followCalls(now) {
    this.#noticeGap(now);
    const passed = Math.max(0, now - (this.#lastCall ?? now));
    this.#lastCall = now;
    const usual = Math.min(passed, 2 * this.#poll + 0.004, MAX_POLL_SECS);
    this.#poll += (usual - this.#poll) * (Math.max(usual, Math.min(passed, 0.02)) / MAX_POLL_SECS);
    const most = MAX_SLEW * passed;
    this.#offset += Math.min(most, Math.max(-most, this.#wantedOffset() - this.#offset));
  }

  #wantedOffset() {
    const margin = this.#margin();
    return this.#uplink.delay() + margin + this.#spacing.extra(margin) + this.#poll;
  }

  #margin() {
    const rate = this.#newest?.timing.rate ?? 0;
    return Math.min(this.#uplink.margin(), MAX_MARGIN_SECS, Math.max(MAX_MARGIN_STEPS / rate, 0.1));
  }
}

/** @param {Timing} timing */
const isPossible = ({ step, rate, beyond }) => step < MAX_STEP && rate >= 0 && rate <= MAX_RATE && Math.abs(beyond) <= MAX_BEYOND;

/** @param {number} value As Rust's `as u64`. */
const whole = (value) => Math.max(0, Math.trunc(value)) || 0;
