// Where the player will be once the server has run the steps that were sent.
//
// It runs by the server's rules, and knows the walls. Other bodies are drawn in the past, so it leaves them to the
// server, and eases the player to wherever a collision has put it.

/** @import { Measures, View } from "./pitch.js" */
/** @import { Room } from "./play/js/frameloop.js" */
/** @typedef {[x: number, y: number]} Vector */
/** @typedef {{at: Vector, velocity: Vector}} Body */

/** A correction fades to a third in this many seconds. */
const EASE_SECS = 0.1;
/** Metres. A longer correction is a kick-off, and is not eased. */
const MAX_EASED = 4;

export class Runner {
  #room;
  #steering;
  #predicted;
  /** @type {Body | undefined} */
  #drawn;

  /**
   * @param {Room<View>} room
   * @param {() => Vector} steering
   */
  constructor(room, steering) {
    this.#room = room;
    this.#steering = steering;
    room.control(steering);
    this.#predicted = room.predict((view) => view.me, (me, steer) => ({ ...me, ...run(room.view.measures, me, steer, me.step_secs) }));
  }

  /**
   * Where to draw the player. It runs on by itself, so that a key shows even in a frame that has no step.
   * @param {number} seconds real time since the last call
   */
  next(seconds) {
    const [goal, { view, status, reason }] = [this.#predicted.value, this.#room];
    if (!goal) return (this.#drawn = undefined);
    const secs = status.isPaused || reason ? 0 : Math.min(seconds * status.speed, EASE_SECS);
    const own = run(view.measures, this.#drawn ?? goal, this.#steering(), secs);
    const isFar = Math.hypot(goal.at[0] - own.at[0], goal.at[1] - own.at[1]) > MAX_EASED;
    const part = isFar ? 1 : 1 - Math.exp(-seconds / EASE_SECS);
    /** @type {(from: Vector, to: Vector) => Vector} */
    const ease = ([x, y], to) => [x + (to[0] - x) * part, y + (to[1] - y) * part];
    this.#drawn = { at: ease(own.at, goal.at), velocity: ease(own.velocity, goal.velocity) };
    return this.#drawn.at;
  }
}

/**
 * One step of `Intent::run` in src/game/player.rs.
 * @type {(measures: Measures, body: Body, steer: Vector, secs: number) => Body}
 */
function run(measures, { at, velocity }, steer, secs) {
  if (!(secs > 0)) return { at, velocity };
  const speed = measures.run_speed / Math.max(1, Math.hypot(...steer));
  const gap = [0, 1].map((axis) => steer[axis] * speed - velocity[axis]);
  const share = Math.min(1, (measures.acceleration * secs) / Math.hypot(...gap));
  // The server lets a body sink a little into a wall, which must not throw it back.
  const from = withinWalls(measures, at);
  const [x, y] = [0, 1].map((axis) => from[axis] + (velocity[axis] + gap[axis] * share) * secs);
  const to = withinWalls(measures, [x, y]);
  return { at: to, velocity: [(to[0] - from[0]) / secs, (to[1] - from[1]) / secs] };
}

/**
 * The nearest spot where a player fits. The pitch is the same in all four quarters.
 * @type {(measures: Measures, spot: Vector) => Vector}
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
