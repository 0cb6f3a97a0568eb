// What a client knows of its room, through all its connections. It does no I/O, and is handed the time in seconds.

/** @import { Integer } from "./json.js" */
/** @import { View } from "./view/node.js" */
/** @import { Packet, Stamp, Welcome } from "./wire.js" */
import { unreadable } from "./error.js";
import { Inbox } from "./inbox.js";
import { Outbox } from "./outbox.js";
import { Playback } from "./playback.js";
import { Steering } from "./steering.js";
import { ViewDecoder } from "./view/decoder.js";
import { SEEN, greet, write } from "./wire.js";

const MAX_SPEED = 10_000;

/** An acknowledgement waits for a control that is due this soon. */
const SHARING_SECS = 0.034;

export class Session {
  inbox = new Inbox();
  outbox = new Outbox();
  steering = new Steering();
  playback = new Playback();
  /** @type {Integer | undefined} */
  player;
  /** @type {View | undefined} */
  view;
  /** @type {Stamp} */
  stamp = { branch: 0, seconds: 0, step: 0 };
  pace = { isPaused: false, speed: 1 };
  /** The simulated time at one moment of the client's clock. */
  #clock = { at: 0, seconds: 0 };
  timesGoneBack = 0;
  wentBackAt = -Infinity;
  /** The match has gone back, and neither gone on from there nor returned to `#presentSeconds`. */
  isBehind = false;
  #presentSeconds = 0;
  /** The number of the newest view in this connection. */
  lastView = 0;
  #toldView = 0;
  #decoder = new ViewDecoder();
  #session = crypto.getRandomValues(new BigUint64Array(1))[0] | 1n;
  #attempt = 0;
  /** @type {Integer} */
  #run = 0;

  /** @param {string} room */
  constructor(room) {
    this.room = room;
  }

  /**
   * The first message of a connection.
   * @param {string} token
   */
  greeting(token) {
    return greet({ room: this.room, token, session: this.#session, attempt: ++this.#attempt, run: this.#run, heard: this.inbox.heard });
  }

  /** @param {number} now */
  elapsedAt(now) {
    return this.#clock.seconds + (this.pace.isPaused || !this.view ? 0 : (now - this.#clock.at) * this.pace.speed);
  }

  disconnected() {
    this.lastView = this.#toldView = 0;
    this.#decoder = new ViewDecoder();
    this.steering.standStill();
  }

  /**
   * @param {number} now
   * @param {Welcome} welcome
   */
  welcome(now, { room, player, run, isLost, inputs, outputs }) {
    this.room = room;
    this.player = player;
    this.#run = run;
    this.pace = { isPaused: false, speed: 1 };
    this.outbox.welcome(inputs, isLost);
    this.inbox.welcome(outputs);
    if (!isLost) return;
    this.steering.startAfresh();
    this.#presentSeconds = 0;
    this.#goBack(now, true);
  }

  /**
   * @param {number} now
   * @param {Packet} packet one that comes after the welcome
   */
  take(now, packet) {
    if (packet.type === "view") this.#takeView(now, packet);
    else if (packet.type === "timing") this.steering.observe(now, packet.branch, packet.timing);
    else if (packet.type === "accepted") this.outbox.accept(packet.number);
    else if (packet.type === "event") this.inbox.push(packet.output, packet.value);
    else if (packet.type === "pace" && packet.speed >= 0 && packet.speed <= MAX_SPEED) [this.#clock, this.pace] = [{ at: now, seconds: this.elapsedAt(now) }, packet];
    else throw unreadable("a second welcome, or a speed that no match can have");
  }

  /**
   * @param {number} now
   * @param {Packet & {type: "view"}} packet
   */
  #takeView(now, { number, baseline, stamp, bits }) {
    if (number !== this.lastView + 1 || baseline !== this.lastView) throw unreadable("a view out of turn");
    const before = this.view && this.stamp;
    this.view = this.#decoder.decode(bits);
    this.stamp = stamp;
    this.#clock = { at: now, seconds: stamp.seconds };
    if (++this.lastView === 1) this.playback.clear();
    if (before) {
      const isNewBranch = stamp.branch !== before.branch;
      const hasFallen = stamp.seconds < before.seconds;
      if (!this.isBehind) this.#presentSeconds = before.seconds;
      // A match that stands in its past starts its new branch only when it goes on.
      if (isNewBranch || hasFallen) this.#goBack(now, (hasFallen && number > 1) || !this.isBehind);
      if (isNewBranch || (stamp.seconds > before.seconds && stamp.seconds >= this.#presentSeconds)) this.isBehind = false;
    }
    this.steering.confirm(stamp.step);
    this.playback.push(now, stamp.seconds, this.pace.speed, this.view);
  }

  /**
   * @param {number} now
   * @param {boolean} isNews
   */
  #goBack(now, isNews) {
    this.isBehind = true;
    this.playback.clear();
    if (!isNews) return;
    this.timesGoneBack += 1;
    this.wentBackAt = now;
    this.steering.forgetControls();
    this.outbox.forgetSteps();
  }

  /**
   * When there is something to send.
   * @param {number} heardAt when the server's last message came
   * @param {boolean} mayWait whether a timer can be relied on
   */
  nextSend(heardAt, mayWait) {
    const controls = this.steering.nextAt;
    const hasNews = this.lastView > this.#toldView || this.inbox.hasNews;
    const isShared = mayWait && controls <= heardAt + SHARING_SECS;
    return Math.min(controls, this.outbox.readyAt, hasNews && !isShared ? heardAt : Infinity);
  }

  /** @param {number} now */
  write(now) {
    /** @type {number[]} */
    const out = [];
    // A message for a step goes before that step's control.
    this.outbox.write(now, out);
    this.steering.write(now, out);
    if (this.lastView > this.#toldView) write(out, SEEN, (this.#toldView = this.lastView));
    this.inbox.write(out);
    return out;
  }
}
