// The goals that have been told of, some of which a rewind may have taken back.

/** @typedef {{red: number, blue: number}} Score */
/** @typedef {{type: "goal", number: number, cursor: string, team: string, score: Score}} Goal */

/** As many as the server keeps. */
const MAX_GOALS = 64;

export class Goals {
  /** @type {Goal[]} */
  #told = [];

  /** @param {Goal} goal */
  add(goal) {
    if (this.#told.push(goal) > MAX_GOALS) this.#told.shift();
  }

  /** Where to go on after a reconnect. */
  get cursor() {
    return this.#told.at(-1)?.cursor ?? "1";
  }

  /**
   * The goal that made this score. Of two that did, the earlier has been taken back.
   * @param {Score} score
   */
  thatMade({ red, blue }) {
    return this.#told.findLast(({ score }) => score.red === red && score.blue === blue);
  }
}
