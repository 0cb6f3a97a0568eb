// A stay in one room, through any number of connections.

import { Goals } from "./goals.js";
import { lastTeam, rememberTeam, secret } from "./identity.js";
import { Link } from "./link.js";
import { Pilot } from "./pilot.js";
import { Playback } from "./playback.js";

/** @import { Address } from "./address.js" */
/** @import { Goal } from "./goals.js" */
/** @import { Loss } from "./link.js" */
/** @import { Nodes } from "./nodes.js" */
/** @import { Report } from "./pilot.js" */
/** @import { Pitch } from "./pitch.js" */
/** @import { Pace, Player, View } from "./playback.js" */
/** @import { Legs, Vector, You } from "./prediction.js" */
/** @typedef {{type: "welcome", room: string, pitch: Pitch}} Welcome */
/** @typedef {{type: "rewind", frame: number, time: number, undone: number}} Rewind */
/**
 * @typedef {Welcome | Goal | Rewind | ({type: "pace"} & Pace) | ({type: "view"} & View) | ({type: "you"} & You)
 *   | ({type: "seat", player: number, name: string} & Legs) | {type: "no_seat", why: "full" | "taken"}
 *   | ({type: "timing"} & Report) | {type: "moved", address: string} | {type: "nodes", addresses: string[]}
 *   | {type: "beat"}} Update
 */

const RECONNECT_MS = 1500;
/** A room may move again while it is followed. After more redirects in a row, the page is going round in a circle. */
const MAX_REDIRECTS = 4;
/** A rewind is told of for as long as the match stands still, and for this many seconds of play. */
const REWIND_NOTICE_SECS = 4;

export class Session {
  /** @type {Welcome | undefined} */
  welcome;
  /** Why there is no connection, if one has been lost or refused. @type {Loss | undefined} */
  loss;
  /** @type {{player: number, name: string, pilot: Pilot} | undefined} */
  seat;
  /** Why a player has none. @type {"full" | "taken" | undefined} */
  noSeat;
  /** While it is news. @type {Rewind | undefined} */
  rewind;
  /** What was last drawn. @type {View | undefined} */
  view;
  playback = new Playback();

  #goals = new Goals();
  #noticeSecs = 0;
  /** Since the last welcome or loss. */
  #redirects = 0;
  #room;
  #page;
  #link;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #retry;

  /**
   * @param {string | null} room
   * @param {object} page
   * @param {Nodes} page.nodes
   * @param {() => Address} page.address
   * @param {() => Vector} page.steering
   * @param {() => void} page.listRooms Called whenever they may have changed.
   */
  constructor(room, page) {
    this.#room = room;
    this.#page = page;
    this.#link = this.#connect();
  }

  /** Whether it is on its way to the node that has its room now. */
  get isMoving() {
    return this.#redirects > 0 && this.welcome !== undefined;
  }

  /** The one behind the score that is shown. */
  get lastGoal() {
    return this.view && this.#goals.thatMade(this.view.score);
  }

  /** Joins, takes a new name or leaves, as the address now says. */
  present() {
    const { watch, name } = this.#page.address();
    if (watch) [this.seat, this.noSeat] = [undefined, undefined];
    // Two tabs that each took the seat back unasked would never stop.
    if (!this.welcome || this.loss || this.noSeat === "taken") return;
    this.#link.send(watch ? { type: "leave" } : { type: "join", secret: secret(), name, team: lastTeam(this.welcome.room) });
  }

  kick() {
    if (this.view && !this.playback.isStill) this.seat?.pilot.kick(performance.now(), this.view.time);
  }

  /**
   * What to draw now: everything a moment ago, and the player a moment ahead.
   * @param {number} seconds Real time since the last call.
   */
  next(seconds) {
    const [nowMs, steer] = [performance.now(), this.#page.steering()];
    this.seat?.pilot.drive(nowMs, steer);
    const [view, seat] = [this.playback.next(seconds), this.seat];
    const at = seat?.pilot.place(nowMs, this.playback.isStill ? [0, 0] : steer, seconds);
    /** @type {(player: Player) => Player} */
    const predict = (player) => (at && player[4]?.[0] === seat?.player ? [player[0], player[1], ...at, player[4]] : player);
    if (view) this.view = { ...view, players: view.players.map(predict) };
    if (!this.playback.isStill && (this.#noticeSecs -= seconds) < 0) this.rewind = undefined;
    return this.view;
  }

  /** Gives up the seat, which a lost connection does not. */
  end() {
    clearTimeout(this.#retry);
    this.#link.send({ type: "leave" });
    this.#link.close();
  }

  /** @returns {Link} */
  #connect() {
    const ticket = new URLSearchParams({ goals: this.#goals.cursor });
    if (this.#room) ticket.set("room", this.#room);
    return new Link(this.#page.nodes.url(`ws?steps&${ticket}`), {
      lagMs: () => this.#page.address().lagMs,
      hear: (update) => this.#hear(update),
      lose: (loss) => this.#lose(loss),
    });
  }

  /** @param {Loss} loss */
  #lose(loss) {
    [this.loss, this.seat, this.#redirects] = [loss, undefined, 0];
    if (loss.isRoomGone) return this.#page.listRooms();
    if (loss.isStranger) this.#page.nodes.moveIn();
    this.#page.nodes.tryAnother();
    this.#retry = setTimeout(() => (this.#link = this.#connect()), RECONNECT_MS);
  }

  /**
   * The seat has gone with the room, and the secret takes it back there.
   * @param {string} address
   */
  #follow(address) {
    this.#link.close();
    if (++this.#redirects > MAX_REDIRECTS) return this.#lose({ cause: "no server has the room", isRoomGone: false });
    this.#page.nodes.goTo(address);
    [this.seat, this.#link] = [undefined, this.#connect()];
  }

  /** @param {Update} update */
  #hear(update) {
    if (update.type === "welcome") {
      [this.welcome, this.loss, this.rewind, this.playback] = [update, undefined, undefined, new Playback()];
      this.#redirects = 0;
      this.present();
      this.#page.listRooms();
    } else if (update.type === "pace") this.playback.pace = update;
    else if (update.type === "moved") this.#follow(update.address);
    else if (update.type === "nodes") this.#page.nodes.learn(update.addresses);
    else if (update.type === "goal") this.#goals.add(update);
    else if (update.type === "rewind") this.#goBack(update);
    else if (update.type === "view") this.#see(update);
    else if (update.type === "you") this.seat?.pilot.correct(update);
    else if (update.type === "timing") this.seat?.pilot.observe(performance.now(), update);
    else if (this.#page.address().watch) return;
    else if (update.type === "no_seat") [this.seat, this.noSeat] = [undefined, update.why];
    else if (update.type === "seat" && this.welcome) {
      const pilot = this.seat?.pilot ?? new Pilot(this.welcome.pitch, update, (input) => this.#link.send(input));
      [this.seat, this.noSeat] = [{ player: update.player, name: update.name, pilot }, undefined];
    }
    // A hidden tab draws no frames, and a slow one few.
    this.seat?.pilot.drive(performance.now(), this.#page.steering());
  }

  /** @param {Rewind} rewind */
  #goBack(rewind) {
    [this.rewind, this.#noticeSecs] = [rewind.undone > 0 ? rewind : undefined, REWIND_NOTICE_SECS];
    this.playback.forget();
    this.seat?.pilot.forget();
  }

  /** @param {View} view */
  #see(view) {
    this.playback.add(view);
    const team = this.teamIn(view);
    if (team && this.welcome) rememberTeam(this.welcome.room, team);
  }

  /** @param {View | undefined} view */
  teamIn(view) {
    return this.seat && view?.players.find((player) => player[4]?.[0] === this.seat?.player)?.[1];
  }
}
