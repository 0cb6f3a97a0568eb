// How long values take to reach the server: crates/frameloop-core/src/pacer/uplink.rs, which gives the reasons.

import { Downlink } from "./downlink.js";
import { Margin, exceededBy, middleHalf, sorted } from "./margin.js";

/** @import { Timing } from "./pacer.js" */
/** @typedef {{step: number, made: number, arrived: number, delay: number}} Answer */

const MIN_GUESS_SECS = 0.1;
const MAX_GUESS_SECS = 0.5;
const IMPOSSIBLE_SECS = 0.02;
const MAX_UNANSWERED = 1024;
const RECENT = 18;
const CHANGE_SECS = 0.15;
const FALL_SECS = 0.75;
const MEAN_OF = 200;
const BUNCH_SECS = 0.075;
const BUNCH_STEPS = 5;
const TOGETHER_SECS = 0.002;
const REPEAT_SECS = 0.3;
const HABIT_SECS = 0.75;
const AGE_UNIT_SECS = 1e-4;

export class Uplink {
  /** @type {{step: number, made: number}[]} */
  #unanswered = [];
  #delay = 0;
  #weight = 0;
  #formerRoundTrip = 0;
  /** @type {Answer[]} */
  #recent = [];
  /** @type {number | undefined} */
  #stalledAt;
  #margin = new Margin();
  #downlink = new Downlink(0);

  delay() {
    return this.#delay;
  }

  margin() {
    return this.#margin.secs();
  }

  isGuessing() {
    return this.#margin.isEmpty() || this.#weight < RECENT / 2;
  }

  roundTrip() {
    return this.#weight > 0 ? Math.max(0, this.#delay - this.#downlink.wayBack()) : undefined;
  }

  /**
   * @param {number} now
   * @param {Timing} timing
   */
  heldUp(now, timing) {
    return Math.max(0, this.#downlink.wayBack() - (timing.at_us / 1e6 - now));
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

  forgetClocks() {
    this.#startAgain(this.roundTrip());
    this.forgetUnanswered();
  }

  /**
   * @param {number} now
   * @param {Timing} timing
   */
  observe(now, timing) {
    const wayBack = timing.at_us / 1e6 - now;
    const answers = this.#takeAnswers(timing, wayBack);

    const roundTrip = this.roundTrip();
    const clocksAgree = answers.some(({ delay }) => delay > this.#downlink.wayBack() - IMPOSSIBLE_SECS);
    const hasFallen = this.#downlink.observe(now, wayBack);
    if ((hasFallen && !clocksAgree) || this.#delay < wayBack - IMPOSSIBLE_SECS) this.#startAgain(roundTrip);
    if (this.#weight === 0) {
      this.#delay = wayBack + Math.min(Math.max(this.#formerRoundTrip, MIN_GUESS_SECS), MAX_GUESS_SECS);
      this.#downlink = new Downlink(wayBack);
    }

    for (const bunch of bunches(answers)) {
      const last = bunch[bunch.length - 1];
      if (this.#isLoneStall(bunch[0], last)) continue;
      const most = this.isGuessing() ? BUNCH_SECS : REPEAT_SECS;
      for (const answer of bunch) if (last.made - answer.made <= most) this.#add(answer);
    }
    if (answers.length > 0 && this.#weight > 0) this.#margin.measure(this.#recent.map(({ delay }) => delay - this.#delay));
  }

  /** @param {number | undefined} roundTrip */
  #startAgain(roundTrip) {
    this.#formerRoundTrip = roundTrip ?? this.#formerRoundTrip;
    [this.#weight, this.#recent] = [0, []];
  }

  /**
   * The arrivals that are news.
   * @param {Timing} timing
   * @param {number} wayBack
   */
  #takeAnswers({ at_us, newest, ages }, wayBack) {
    /** @type {Answer[]} */
    const answers = [];
    for (let back = ages.length - 1; back >= 0; back--) {
      const index = ages[back] > 0 ? this.#unanswered.findLastIndex(({ step }) => step === newest - back) : -1;
      if (index < 0) continue;
      const [{ step, made }] = this.#unanswered.splice(index, 1);
      const arrived = at_us / 1e6 - (ages[back] - 1) * AGE_UNIT_SECS;
      if (arrived - made >= wayBack - TOGETHER_SECS) answers.push({ step, made, arrived, delay: arrived - made });
    }
    return answers;
  }

  /**
   * @param {Answer} first
   * @param {Answer} last
   */
  #isLoneStall(first, last) {
    if (last.step - first.step < BUNCH_STEPS || last.made - first.made < BUNCH_SECS) return false;
    const before = this.#stalledAt;
    this.#stalledAt = last.arrived;
    return before === undefined || Math.abs(last.arrived - before) > HABIT_SECS;
  }

  /** @param {Answer} answer */
  #add(answer) {
    const most = this.isGuessing() ? Infinity : this.#margin.jitter() + 0.002;
    this.#weight = Math.min(this.#weight + 1, MEAN_OF);
    this.#delay += Math.min(most, Math.max(-most, answer.delay - this.#delay)) / this.#weight;
    this.#recent.push(answer);

    const moved = this.#movedMedian(most) ?? this.#movedFew();
    if (moved !== undefined) {
      [this.#delay, this.#weight, this.#recent] = [moved, RECENT / 2, []];
      this.#unanswered = this.#unanswered.filter(({ step }) => step > answer.step);
    } else if (this.#recent.length > RECENT) {
      const [oldest, next] = this.#recent;
      this.#margin.add(next.made - oldest.made, oldest.delay - this.#delay);
      this.#recent.shift();
    }
  }

  /** @param {number} most */
  #movedMedian(most) {
    if (this.#recent.length <= RECENT) return undefined;
    const delays = this.#recent.map(({ delay }) => delay);
    const newer = sorted(delays.slice(RECENT / 2));
    const moved = Math.abs(exceededBy(0.5, sorted(delays)) - this.#delay);
    return moved > Math.max(most, middleHalf(newer)) ? exceededBy(0.5, newer) : undefined;
  }

  #movedFew() {
    const newest = this.#recent[this.#recent.length - 1];
    if (this.#delay - newest.delay > FALL_SECS) return newest.delay;
    const first = this.#recent.findLastIndex(({ made }) => newest.made - made >= CHANGE_SECS);
    if (first < 0) return undefined;
    const delays = this.#recent.slice(first).map(({ delay }) => delay);
    const [low, high] = [Math.min(...delays), Math.max(...delays)];
    const [moved, width] = [Math.max(low - this.#delay, this.#delay - high), high - low];
    const isClear = moved > Math.max(2 * width, this.#margin.jitter() * 2 + 0.005) && width < CHANGE_SECS / 2;
    return isClear ? low + width / 2 : undefined;
  }
}

/**
 * Splits answers into those that came together.
 * @param {Answer[]} answers
 */
function bunches(answers) {
  /** @type {Answer[][]} */
  const all = [];
  for (const answer of answers) {
    const bunch = all.at(-1);
    if (bunch && Math.abs(bunch[bunch.length - 1].arrived - answer.arrived) <= TOGETHER_SECS) bunch.push(answer);
    else all.push([answer]);
  }
  return all;
}
