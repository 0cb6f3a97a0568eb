// What to allow beyond the usual delay: crates/frameloop-core/src/pacer/margin.rs, which gives the reasons.

const HISTORY = 2048;
const TAIL = 0.005;
const OUTAGE_SECS = 0.05;
const CALM_SECS = 8;
const CALM_VALUES = 240;
const CALM_ROOM = 1.25;
const MAX_APART_SECS = 0.04;
const SPELL_RATIO = 10;
const ROUGH_VALUES = 60;
const ROUGH_MISSES = 3;
const MAX_ROUGH_SECS = 0.3;
const FEW = 18;

export class Margin {
  /** @type {{time: number, excess: number}[]} */
  #excesses = [];
  #jitter = 0;
  #spread = 0;

  secs() {
    const doubt = 10 / (this.#excesses.length + 10);
    return this.#spread * (1 + doubt) + Math.min(0.0025 + this.#spread / 4, 0.008);
  }

  jitter() {
    return this.#jitter;
  }

  isEmpty() {
    return this.#excesses.length === 0;
  }

  /**
   * @param {number} after
   * @param {number} excess
   */
  add(after, excess) {
    if (excess > 2 * this.#spread + OUTAGE_SECS) return;
    const time = (this.#excesses.at(-1)?.time ?? 0) + Math.min(Math.max(after, 0), MAX_APART_SECS);
    if (this.#excesses.push({ time, excess }) > HISTORY) this.#excesses.shift();
  }

  /** @param {number[]} pending */
  measure(pending) {
    const calm = this.#forgetRoughSpell();
    const known = this.#excesses.map(({ excess }) => excess);
    const latest = sorted(known.slice(pending.length - ROUGH_VALUES).concat(pending));
    const all = sorted(known.length < FEW ? known.concat(pending) : known);
    if (all.length === 0) return;
    this.#jitter = middleHalf(all);
    this.#spread = Math.max(0, Math.min(exceededBy(TAIL, all), calm * CALM_ROOM));
    if (latest.length > ROUGH_MISSES) {
      this.#spread = Math.max(this.#spread, Math.min(highestBut(ROUGH_MISSES, latest), MAX_ROUGH_SECS));
    }
  }

  #forgetRoughSpell() {
    const [excesses, newest] = [this.#excesses, this.#excesses.at(-1)?.time ?? 0];
    const earlier = Math.min(excesses.findIndex(({ time }) => time >= newest - CALM_SECS), excesses.length - CALM_VALUES);
    if (earlier <= 0) return Infinity;
    const calm = Math.max(0, ...excesses.slice(earlier).map(({ excess }) => excess));
    const above = excesses.slice(0, earlier).filter(({ excess }) => excess > calm).length;
    if (above > 2 + Math.trunc((SPELL_RATIO * earlier) / (excesses.length - earlier))) excesses.splice(0, earlier);
    return calm;
  }
}

/** @param {number[]} values */
export const sorted = (values) => Float64Array.from(values).sort();

/** @param {Float64Array} values In rising order. */
export const middleHalf = (values) => exceededBy(0.25, values) - exceededBy(0.75, values);

/**
 * The one of these values that this share of them is above.
 * @param {number} share
 * @param {Float64Array} values In rising order.
 */
export const exceededBy = (share, values) => highestBut(Math.trunc(values.length * share), values);

/**
 * @param {number} count
 * @param {Float64Array} values In rising order.
 */
const highestBut = (count, values) => values[values.length - 1 - count];
