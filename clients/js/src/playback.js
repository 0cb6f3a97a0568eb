// The last few views, and the slightly late clock by which they are shown.

/** @import { View } from "./view/node.js" */
import { blend } from "./view/blend.js";
import { MAX_VIEW_BYTES } from "./view/decoder.js";

const MAX_VIEWS = 64;

/** Views that are further apart, in real seconds, show no motion. */
const MAX_GAP_SECS = 1.1;

/** If a view is this much earlier or later than the others, in real seconds, the clock is set anew. */
const FAR_SECS = 0.25;

/** The weight of one view in the averages. */
const WEIGHT = 0.05;

/** For this long after a smoothed view was asked for, it is what the player is taken to see. */
const SHOWN_FOR_SECS = 0.25;

/** Times are simulated seconds, but for `now`. */
export class Playback {
  /** @type {{time: number, view: View}[]} */
  #views = [];
  #speed = 0;
  /** Add it to `now` times the speed to get the time of a view that arrives then, on average. */
  #offset = 0;
  #jitter = 0;
  /** The time between views. It rises at once, and falls slowly. */
  #gap = 0;
  /** @type {{at: number, time: number} | undefined} */
  #shown;

  clear() {
    this.#views = [];
    if (this.#shown) this.#shown.time = 0;
  }

  /**
   * @param {number} now
   * @param {number} time
   * @param {number} speed
   * @param {View} view
   */
  push(now, time, speed, view) {
    const views = this.#views;
    const gap = time - (views.at(-1)?.time ?? -Infinity);
    const isNear = gap <= MAX_GAP_SECS * speed;
    const error = time - now * speed - this.#offset;
    const isSteady = isNear && speed === this.#speed && Math.abs(error) <= FAR_SECS * speed;
    this.#offset += isSteady ? error * WEIGHT : error;
    this.#jitter = isSteady ? this.#jitter + (Math.abs(error) - this.#jitter) * WEIGHT : 0;
    this.#speed = speed;
    if (!isNear) this.#gap = views.length = 0;
    else if (gap > 0) this.#gap = Math.max(gap, this.#gap + (gap - this.#gap) * WEIGHT);
    else views.pop();
    views.push({ time, view });

    // A client that never smooths keeps one view.
    const bytes = () => views.reduce((sum, { view }) => sum + view.node.size, 0);
    while (views.length > (this.#shown ? MAX_VIEWS : 1) || (views.length > 2 && bytes() > MAX_VIEW_BYTES)) views.shift();
  }

  /**
   * The view to draw, unless there is none.
   * @param {number} now
   */
  show(now) {
    const views = this.#views;
    const newest = views.at(-1)?.time;
    if (newest === undefined) return undefined;
    const wanted = this.#speed > 0 ? now * this.#speed + this.#offset - 1.25 * this.#gap - 3 * this.#jitter : newest;
    const time = Math.min(newest, Math.max(wanted, this.#shown?.time ?? 0, views[0].time));
    this.#shown = { at: now, time };
    while (views[1]?.time <= time) views.shift();
    const [from, to] = views;
    return to ? blend(from.view, to.view, (time - from.time) / (to.time - from.time)) : from.view.json;
  }

  /**
   * The time of the smoothed view, if the player is looking at one.
   * @param {number} now
   */
  showing(now) {
    return this.#shown && now - this.#shown.at <= SHOWN_FOR_SECS && this.#shown.time > 0 ? this.#shown.time : undefined;
  }
}
