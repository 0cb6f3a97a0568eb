// The current control, the steps that it is sent for, and the prediction that follows from those.

/** @import { Integer } from "./json.js" */
/** @import { Timing } from "./pacer/pacer.js" */
import { fenced } from "./error.js";
import { encode } from "./json.js";
import { Pacer } from "./pacer/pacer.js";
import { CONTROL, write } from "./wire.js";

/** The time between two packets of controls is a step's, within these bounds. */
const [MIN_PERIOD_SECS, MAX_PERIOD_SECS] = [0.004, 0.05];

const MAX_CONTROL_BYTES = 1 << 10;
const MAX_CONTROL_STEPS = 128;

/** How many steps are remembered for prediction, and so how many it runs at most. */
const MAX_REMEMBERED = 1024;

/** For how many steps without a control a seat repeats the last, by default. */
const REPEATS = 10;

export class Steering {
  /** @type {(() => unknown) | undefined} */
  source;
  /** It grows whenever a prediction may have changed. */
  changes = 0;
  #pacer = new Pacer();
  /** @type {Integer} */
  #branch = 0;
  /** Of the packets, or 0 while the steps stand still. */
  #period = 0;
  #nextAt = 0;
  /** @type {{step: number, control: unknown}[]} */
  #sent = [];

  /**
   * @param {number} now
   * @param {Integer} branch
   * @param {Timing} timing
   */
  observe(now, branch, timing) {
    if (branch !== this.#branch) this.forgetControls();
    this.#branch = branch;
    this.#pacer.observe(now, timing);
    this.#period = timing.rate > 0 ? Math.min(MAX_PERIOD_SECS, Math.max(MIN_PERIOD_SECS, 1 / timing.rate)) : 0;
  }

  forgetControls() {
    this.#sent = [];
    this.changes += 1;
  }

  /** For a match that may be another than before. */
  startAfresh() {
    this.#pacer = new Pacer();
  }

  /** Until the next timing. */
  standStill() {
    this.#period = 0;
  }

  get roundTrip() {
    return this.#pacer.roundTrip();
  }

  get lead() {
    return this.#pacer.lead();
  }

  /** When the pacer is next to be asked. */
  get nextAt() {
    return this.#period && this.source ? this.#nextAt : Infinity;
  }

  /**
   * The branch, and the first step that has no control yet.
   * @param {number} now
   * @returns {[Integer, number] | undefined}
   */
  nextStep(now) {
    const position = this.nextAt < Infinity ? this.#pacer.position(now) : undefined;
    return position === undefined ? undefined : [this.#branch, (this.#sent.at(-1)?.step ?? Math.max(0, Math.trunc(position))) + 1];
  }

  /**
   * @param {number} now
   * @param {number[]} out
   */
  write(now, out) {
    if (now < this.nextAt) return;
    this.#nextAt = Math.max(this.#nextAt + this.#period, now + this.#period / 2);
    const [start, end] = this.#pacer.due(now);
    const asked = start < end && fenced(() => this.#ask());
    if (!asked) return;
    const first = Math.max(start, end - MAX_CONTROL_STEPS);
    write(out, CONTROL, this.#branch, first, end - first, asked.bytes);
    if ((this.#sent.at(-1)?.step ?? -1) >= first) this.#sent = [];
    for (let step = first; step < end; step++) this.#sent.push({ step, control: asked.control });
    this.#sent.splice(0, this.#sent.length - MAX_REMEMBERED);
    this.changes += 1;
  }

  #ask() {
    const control = this.source?.();
    // The game may go on to change the object that it gave.
    return control !== undefined && { bytes: encode("control", control, MAX_CONTROL_BYTES), control: structuredClone(control) };
  }

  /**
   * A view shows this step. The last control up to it is kept, since the seat may repeat it.
   * @param {number} step
   */
  confirm(step) {
    while (this.#sent[1]?.step <= step) this.#sent.shift();
    this.changes += 1;
  }

  /**
   * The control of each step that a view of this one has yet to show.
   * @param {number} reached
   */
  *after(reached) {
    for (const [index, { step, control }] of this.#sent.entries()) {
      const last = Math.min((this.#sent[index + 1]?.step ?? step + 1) - 1, step + REPEATS);
      for (let each = Math.max(step, reached + 1); each <= last; each++) yield { step: each, control };
    }
  }
}
