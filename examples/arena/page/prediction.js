// Where the player will be once the server has run the steps that were sent: its last word, with those steps on top.
//
// It runs by the server's rules, and knows the walls. Other bodies are drawn in the past, so it leaves them to the
// server, and eases the player to wherever a collision has put it.

/** @import { Pitch } from "./pitch.js" */
/** @typedef {[x: number, y: number]} Vector */
/** @typedef {{at: Vector, velocity: Vector}} Body */
/** @typedef {Body & {step: number, step_secs: number}} You */
/** @typedef {{run_speed: number, acceleration: number}} Legs */

/** Four seconds of steps. It bounds the memory, and the work of a frame. */
const MAX_STEPS = 480;
/** A correction fades to a third in this many seconds. */
const EASE_SECS = 0.1;
/** Metres. A longer correction is a kick-off, and is not eased. */
const MAX_EASED = 4;

export class Prediction {
  #pitch;
  #legs;
  /** @type {You | undefined} */
  #known;
  /** The steering of each step that was sent and has yet to be heard of. @type {Map<number, Vector>} */
  #sent = new Map();
  #newest = 0;
  /** What the server goes on with in a step that was skipped. @type {Vector} */
  #lastHeard = [0, 0];
  /** @type {Vector} */
  #offset = [0, 0];

  /**
   * @param {Pitch} pitch
   * @param {Legs} legs
   */
  constructor(pitch, legs) {
    this.#pitch = pitch;
    this.#legs = legs;
  }

  /**
   * @param {number} step
   * @param {Vector} steer
   */
  sent(step, steer) {
    this.#sent.set(step, steer);
    this.#newest = step;
    this.#forget(step - MAX_STEPS);
  }

  /** @param {You} you */
  correct(you) {
    const before = this.#body();
    this.#known = you;
    this.#forget(you.step);
    const after = this.#body();
    if (!before || !after) return;
    const [x, y] = [0, 1].map((axis) => this.#offset[axis] + before.at[axis] - after.at[axis]);
    this.#offset = Math.hypot(x, y) > MAX_EASED ? [0, 0] : [x, y];
  }

  /**
   * Where to draw the player.
   * @param {number} part How much of a step has passed since the newest that was sent.
   * @param {Vector} steer The steering now, so that a key shows even in a frame that has no step.
   * @param {number} seconds Real time since the last call.
   * @returns {Vector | undefined}
   */
  next(part, steer, seconds) {
    const body = this.#body();
    if (!body || !this.#known) return undefined;
    const [fade, { at }] = [Math.exp(-seconds / EASE_SECS), this.#run(body, steer, this.#known.step_secs)];
    this.#offset = [this.#offset[0] * fade, this.#offset[1] * fade];
    const [x, y] = [0, 1].map((axis) => body.at[axis] + (at[axis] - body.at[axis]) * part + this.#offset[axis]);
    return [x, y];
  }

  /** @param {number} last */
  #forget(last) {
    for (const [step, steer] of this.#sent) {
      if (step > last) return;
      this.#lastHeard = steer;
      this.#sent.delete(step);
    }
  }

  #body() {
    if (!this.#known) return undefined;
    const { step: known, step_secs: secs } = this.#known;
    let [body, steer] = [/** @type {Body} */ (this.#known), this.#lastHeard];
    for (let step = known + 1; step <= Math.min(this.#newest, known + MAX_STEPS); step++) {
      steer = this.#sent.get(step) ?? steer;
      body = this.#run(body, steer, secs);
    }
    return body;
  }

  /**
   * One step of `Intent::run` in src/game/player.rs.
   * @param {Body} body
   * @param {Vector} steer
   * @param {number} secs
   * @returns {Body}
   */
  #run({ at, velocity }, steer, secs) {
    if (!(secs > 0)) return { at, velocity };
    const speed = this.#legs.run_speed / Math.max(1, Math.hypot(...steer));
    const gap = [0, 1].map((axis) => steer[axis] * speed - velocity[axis]);
    const share = Math.min(1, (this.#legs.acceleration * secs) / Math.hypot(...gap));
    // The server lets a body sink a little into a wall, which must not throw it back.
    const from = withinWalls(this.#pitch, at);
    const [x, y] = [0, 1].map((axis) => from[axis] + (velocity[axis] + gap[axis] * share) * secs);
    const to = withinWalls(this.#pitch, [x, y]);
    return { at: to, velocity: [(to[0] - from[0]) / secs, (to[1] - from[1]) / secs] };
  }
}

/**
 * The nearest spot where a player fits. The pitch is the same in all four quarters.
 * @param {Pitch} pitch
 * @param {Vector} spot
 * @returns {Vector}
 */
function withinWalls({ length, width, goal_width, goal_depth, corner_cut, player_radius: radius }, spot) {
  const [line, side, post] = [length / 2, width / 2, goal_width / 2];
  let [x, y] = spot.map(Math.abs);
  const beyondCut = Math.max(0, x + y - (line + side - corner_cut - radius * Math.SQRT2));
  [x, y] = [Math.min(x - beyondCut / 2, line + goal_depth - radius), Math.min(y - beyondCut / 2, side - radius)];

  // The block beside the goal, whose corner is the post.
  const [toX, toY] = [Math.max(0, line - x), Math.max(0, post - y)];
  const distance = Math.hypot(toX, toY);
  if (distance === 0) [x, y] = x - line < y - post ? [line - radius, y] : [x, post - radius];
  else if (distance < radius) [x, y] = [x - toX * (radius / distance - 1), y - toY * (radius / distance - 1)];
  return [spot[0] < 0 ? -x : x, spot[1] < 0 ? -y : y];
}
