// Plays through one seat: sends the controls for the steps that the pacer calls for, and predicts what they do.

import { Pacer } from "./pacer.js";
import { Prediction } from "./prediction.js";

/** @import { Timing } from "./pacer.js" */
/** @import { Pitch } from "./pitch.js" */
/** @import { Legs, Vector, You } from "./prediction.js" */
/** @typedef {{timing: Timing, steps: number, missed: number}} Report */

/** At most 200 inputs a second, on any display and at any speed, which is half of what the server allows. */
const MIN_INPUT_GAP_MS = 5;
/** The server takes no more in one input. */
const MAX_COUNT = 64;
/** A kick is repeated in this many steps, so that it counts even if its own was late. */
const KICK_STEPS = 24;
/** A kick that could not be sent for this long would come as a surprise. */
const KICK_WAIT_MS = 500;
/** Missed steps are counted over this many timings: five seconds. */
const KEPT_REPORTS = 50;

export class Pilot {
  #pacer = new Pacer();
  #prediction;
  #predict;
  #send;
  /** @type {Report[]} */
  #reports = [];
  #sentAtMs = -Infinity;
  #newest = 0;
  /** @type {{seen: number, atMs: number} | undefined} */
  #pressed;
  /** @type {{step: number, seen: number} | undefined} */
  #kick;

  /**
   * @param {Pitch} pitch
   * @param {Legs} legs
   * @param {(input: object) => void} send
   */
  constructor(pitch, legs, send) {
    this.#predict = () => new Prediction(pitch, legs);
    this.#prediction = this.#predict();
    this.#send = send;
  }

  /**
   * @param {number} nowMs
   * @param {Report} report
   */
  observe(nowMs, report) {
    const last = this.#reports.at(-1);
    if (last && (last.timing.branch !== report.timing.branch || last.timing.step > report.timing.step)) this.forget();
    // The steps before the first value arrived say nothing about the link.
    if (this.#pacer.roundTrip() === undefined) this.#reports = [];
    if (this.#reports.push(report) > KEPT_REPORTS) this.#reports.shift();
    this.#pacer.observe(nowMs / 1000, report.timing);
  }

  /** Drops what was meant for steps that will not come. The pacer learns of that from the timings. */
  forget() {
    [this.#prediction, this.#reports] = [this.#predict(), []];
    this.#kick = this.#pressed = undefined;
  }

  /** @param {You} you */
  correct(you) {
    this.#prediction.correct(you);
  }

  /**
   * @param {number} nowMs
   * @param {number} seen The simulated time of the ball on the screen.
   */
  kick(nowMs, seen) {
    this.#pressed = { seen, atMs: nowMs };
  }

  /**
   * Sends the steps that are due.
   * @param {number} nowMs
   * @param {Vector} steer
   */
  drive(nowMs, steer) {
    if (nowMs - this.#sentAtMs < MIN_INPUT_GAP_MS) return;
    const [start, end] = this.#pacer.due(nowMs / 1000);
    if (end <= start) return;
    const step = Math.max(start, end - MAX_COUNT);
    if (this.#kick && step - this.#kick.step > KICK_STEPS) this.#kick = undefined;
    if (this.#pressed && nowMs - this.#pressed.atMs < KICK_WAIT_MS) this.#kick = { step, seen: this.#pressed.seen };
    [this.#pressed, this.#sentAtMs, this.#newest] = [undefined, nowMs, end - 1];
    for (let each = step; each < end; each++) this.#prediction.sent(each, steer);
    this.#send({ type: "input", step, count: end - step, x: steer[0], y: steer[1], kick: this.#kick });
  }

  /**
   * Where to draw the player.
   * @param {number} nowMs
   * @param {Vector} steer
   * @param {number} seconds Real time since the last call.
   */
  place(nowMs, steer, seconds) {
    const part = Math.min(1, Math.max(0, (this.#pacer.position(nowMs / 1000) ?? 0) - this.#newest));
    return this.#prediction.next(part, steer, seconds);
  }

  /** How the link is doing, once that is known. */
  figures() {
    const [first, last] = [this.#reports[0], this.#reports.at(-1)];
    const [roundTrip, lead] = [this.#pacer.roundTrip(), this.#pacer.lead()];
    if (!last || roundTrip === undefined || lead === undefined) return undefined;
    const missed = Math.max(0, last.missed - first.missed) / Math.max(1, last.steps - first.steps);
    return { roundTripMs: roundTrip * 1000, leadMs: lead * 1000, missed };
  }
}
