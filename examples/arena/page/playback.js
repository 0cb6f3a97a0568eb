// Turns views, which arrive some 30 times a second, into a position for any moment in between.
//
// The playhead runs on simulated time, a little behind the newest view. It therefore slows with the match's speed,
// comes to rest on the last view of a pause, and glides over a short advance.

/** @typedef {"red" | "blue"} Team */
/** @typedef {[id: number, team: Team, x: number, y: number, human: [id: number, name: string] | null]} Player */
/**
 * @typedef {object} View
 * @property {number} time Simulated seconds.
 * @property {{red: number, blue: number}} score
 * @property {number} clock
 * @property {boolean} goal
 * @property {[number, number]} ball
 * @property {Player[]} players
 */
/** @typedef {{paused: boolean, speed: number, rate: number, gated?: boolean}} Pace */

const VIEWS_A_SECOND = 30;
/** How many views the playhead stays behind, so that a late one does not stop it. */
const VIEWS_BEHIND = 2.5;
/** A hidden tab draws nothing, so nothing else would let go of its views. */
const MAX_VIEWS = 64;
/** Further behind than this, in real seconds, the playhead jumps instead of hurrying. */
const MAX_LAG = 0.5;
/** Metres a second. Whatever is faster than the hardest kick was put there, as at a kick-off. */
const MAX_SPEED = 60;

export class Playback {
  /** @type {View[]} */
  #views = [];
  #time = -Infinity;
  /** @type {Pace} */
  pace = { paused: false, speed: 1, rate: 60 };

  /** Whether the match takes no steps. */
  get isStill() {
    return this.pace.paused || this.pace.speed === 0 || this.pace.gated === true;
  }

  /** @param {View} view */
  add(view) {
    // The match has been put back to an earlier time.
    if (view.time < (this.#views.at(-1)?.time ?? 0)) this.forget();
    // At speed 0, views go on at one and the same time.
    if (this.#views.at(-1)?.time === view.time) this.#views.pop();
    if (this.#views.push(view) > MAX_VIEWS) this.#views.shift();
  }

  /** The next view is then shown at once, with nothing drawn on the way there. */
  forget() {
    [this.#views, this.#time] = [[], -Infinity];
  }

  /**
   * Moves the playhead on, and returns what is to be seen there.
   * @param {number} seconds Real time since the last call.
   * @returns {View | undefined}
   */
  next(seconds) {
    const views = this.#views;
    const newest = views.at(-1);
    if (!newest) return undefined;

    const still = this.isStill;
    const speed = this.pace.speed || 1;
    const delay = (VIEWS_BEHIND * speed) / Math.min(VIEWS_A_SECOND, this.pace.rate);
    const lag = newest.time - this.#time;
    if (lag > delay + MAX_LAG * Math.max(speed, still ? 1 : 0)) {
      this.#time = still ? newest.time : newest.time - delay;
    } else {
      // Running a little fast or slow holds the delay without a visible jump.
      const hurry = still ? 1 : Math.min(1.5, Math.max(0.5, 0.75 + (0.25 * lag) / delay));
      this.#time = Math.min(newest.time, this.#time + seconds * speed * hurry);
    }

    while (views.length > 1 && views[1].time <= this.#time) views.shift();
    const [from, to] = views;
    return to && this.#time > from.time ? between(from, to, this.#time) : from;
  }
}

/**
 * @param {View} from
 * @param {View} to
 * @param {number} time
 * @returns {View}
 */
function between(from, to, time) {
  const span = to.time - from.time;
  const part = (time - from.time) / span;
  const kickOff = from.goal && !to.goal;
  /** @type {(x: number, y: number, toX: number, toY: number) => [number, number]} */
  const move = (x, y, toX, toY) =>
    kickOff || Math.hypot(toX - x, toY - y) > MAX_SPEED * span ? [x, y] : [x + (toX - x) * part, y + (toY - y) * part];

  const targets = new Map(to.players.map((player) => [player[0], player]));
  /** @type {Player[]} */
  const players = from.players.map(([id, team, x, y, human]) => {
    const [, , toX, toY] = targets.get(id) ?? [id, team, x, y];
    return [id, team, ...move(x, y, toX, toY), human];
  });
  return { ...from, time, ball: move(...from.ball, ...to.ball), players };
}
