// What a game sees of its room.

/** @import { RoomError } from "./error.js" */
import { fenced } from "./error.js";
import { bytesOf } from "./json.js";
import { Line, now } from "./line.js";
import { Route } from "./route.js";
import { Session } from "./session.js";
import { MAX_NAME_BYTES } from "./wire.js";

/** How long the state is "gone back", so that a player can read it. */
const GONE_BACK_SECS = 2;

/** After this long, a client that was "moving" is "lost". */
const MOVING_SECS = 3;

/**
 * What a client is doing, in words that a page can say. The last four are final.
 * @typedef {"connecting" | "playing" | "paused" | "slowed" | "gone back" | "moving" | "lost"
 *   | "replaced" | "refused" | "over" | "failed"} State
 */

/**
 * @typedef {object} Options
 * @property {string} [room] The room to ask for. The server may choose another.
 * @property {string | (() => string | Promise<string>)} [token] Whatever tells the server who this is. A function is asked before each connection.
 * @property {string[]} [nodes] Other nodes to try once it has been in, as an earlier room's `status.nodes`.
 * @property {typeof WebSocket} [WebSocket] In place of the global one, which Node has from version 22.
 */

/**
 * Connects, and waits for the first view. It rejects with a `RoomError` if the client does not get in.
 * @template [View=any]
 * @param {string | URL} url where the server's router is mounted; in a browser, it may be relative to the page
 * @param {Options} [options]
 * @returns {Promise<Room<View>>}
 */
export async function connect(url, options) {
  const room = new Room(url, options);
  await room.ready;
  return room;
}

/**
 * One client in one room. It reconnects by itself, wherever the match goes.
 * @template [View=any]
 */
export class Room {
  #session;
  #route;
  #line;
  /** @type {Set<(view: View) => void>} */
  #viewListeners = new Set();
  /** @type {Set<(state: State) => void>} */
  #stateListeners = new Set();
  /** @type {{view?: unknown, state?: string}} */
  #told = {};
  #isTelling = false;
  #page = new AbortController();
  /** @type {(error?: RoomError) => void} */
  #settleReady = () => {};
  /** @type {(error: RoomError) => void} */
  #settleEnded = () => {};

  /**
   * Starts to connect. Use it in place of `connect` to show the state meanwhile.
   * @param {string | URL} url
   * @param {Options} [options]
   */
  constructor(url, { room = "", token = "", nodes = [], WebSocket: Socket = globalThis.WebSocket } = {}) {
    if (!Socket) throw new TypeError("there is no WebSocket here: use Node 22, run Node 20 with --experimental-websocket, or give the option WebSocket");
    if (typeof room !== "string" || bytesOf(room).length > MAX_NAME_BYTES) throw new TypeError(`a room's name is text of up to ${MAX_NAME_BYTES} bytes`);
    /**
     * Resolves with the first view, or rejects with a `RoomError`.
     * @type {Promise<void>}
     */
    this.ready = new Promise((resolve, reject) => (this.#settleReady = (error) => (error ? reject(error) : resolve())));
    this.ready.catch(() => {});
    /**
     * Resolves with the reason, once the client will connect no more.
     * @type {Promise<RoomError>}
     */
    this.ended = new Promise((resolve) => (this.#settleEnded = resolve));
    this.#session = new Session(room);
    this.#route = new Route(url);
    if (nodes.length) this.#route.learn(nodes);
    const fresh = typeof token === "function" ? token : () => token;
    this.#line = new Line(this.#session, this.#route, { token: () => fresh(), Socket, changed: () => this.#tellSoon() });
    const { signal } = this.#page;
    globalThis.addEventListener?.("online", () => this.#line.hurry(), { signal });
    globalThis.document?.addEventListener("visibilitychange", () => this.#line.hurry(), { signal });
    this.#line.work();
  }

  /** The newest view, as its JSON would be. Views share the parts that have not changed, so do not change it. */
  get view() {
    return /** @type {View} */ (this.#session.view?.json);
  }

  /**
   * Who the server says that this client is, unless it is a watcher.
   * @returns {number | bigint | undefined}
   */
  get player() {
    return this.#session.player;
  }

  /** The room's name, which the server may have chosen. */
  get name() {
    return this.#session.room;
  }

  /** @returns {State} */
  get state() {
    const { view, lastView, pace, isBehind, wentBackAt } = this.#session;
    if (this.#line.ended) return this.#line.ended.state;
    if (!view) return "connecting";
    if (!lastView) return now() - this.#line.movedAt < MOVING_SECS ? "moving" : "lost";
    if ((isBehind && pace.isPaused) || now() - wentBackAt < GONE_BACK_SECS) return "gone back";
    return pace.isPaused ? "paused" : pace.speed < 1 ? "slowed" : "playing";
  }

  /** Why the client has ended, or why it is not connected. It is empty while all is well. */
  get reason() {
    return this.#line.ended?.message ?? (this.#session.lastView ? "" : this.#line.problem);
  }

  /** Details of the match and the connection, with times in seconds. */
  get status() {
    const { pace, stamp, steering, outbox, timesGoneBack } = this.#session;
    return {
      isPaused: pace.isPaused,
      speed: pace.speed,
      /** The simulated time of the newest view. */
      elapsed: stamp.seconds,
      /** The last step of the controls' schedule in the newest view. */
      step: stamp.step,
      /** It is known once controls flow. */
      roundTrip: steering.roundTrip,
      /** From making a control to the step that it is for. It is known once controls flow. */
      lead: steering.lead,
      timesGoneBack,
      /** Those that have yet to reach the game. */
      waitingMessages: outbox.length,
      /** Those that were on their way to a server that crashed, or were for an input that an upgrade has removed. */
      droppedMessages: outbox.dropped,
      /** Where the client is connected, or is trying. */
      url: this.#route.current,
      /** The URLs of the nodes that it knows. */
      nodes: [...this.#route.nodes],
    };
  }

  /** The match's simulated seconds, counted on from the newest view. It is for countdowns in a room that sends few views. */
  now() {
    return this.#session.elapsedAt(now());
  }

  /** The view to draw now. It is a little late, so that its floats and `Quantized` numbers can lie between two views. */
  smooth() {
    return /** @type {View} */ (this.#session.playback.show(now()) ?? this.view);
  }

  /**
   * Sets the control that is sent for each step from now on.
   * @param {unknown} control the value, or a function that gives it each time. `undefined` sends none.
   */
  control(control) {
    this.#session.steering.source = typeof control === "function" ? () => control() : control === undefined ? undefined : () => control;
    this.#line.work();
  }

  /**
   * Sends a message. The game handles it exactly once, after the earlier ones for that input.
   * @param {string} input
   * @param {unknown} [message] as serde_json would read it
   * @throws If the room has no such input, the message is too large, 1,024 are waiting for it, or the client has ended.
   */
  send(input, message) {
    this.#queue(input, message);
  }

  /**
   * Like `send`, for a one-off action such as a shot. It is handled at the first step that has no control yet, or as soon
   * after as it arrives. Returns that step, if controls flow.
   * @param {string} input
   * @param {unknown} [action]
   */
  act(input, action) {
    const step = this.#session.steering.nextStep(now());
    this.#queue(input, action, step);
    return step?.[1];
  }

  /**
   * @param {string} input
   * @param {unknown} value
   * @param {[number | bigint, number]} [step]
   */
  #queue(input, value, step) {
    if (this.#line.ended) throw this.#line.ended;
    const { outbox, playback, stamp } = this.#session;
    outbox.push(input, value, playback.showing(now()) ?? stamp.seconds, step);
    this.#line.work();
  }

  /**
   * Predicts a part of the view. Its `value` is a copy of that part, after `step` has run with each control that the newest
   * view has yet to show. So each view corrects it. Its `step` is the one that it has reached.
   * @template Part
   * @param {(view: View) => Part} part picks it, or gives `undefined` while there is none
   * @param {(part: NonNullable<Part>, control: any, step: number) => Part | void} step changes it, or returns the next
   * @returns {{readonly value: Part, readonly step: number}}
   */
  predict(part, step) {
    const session = this.#session;
    let known = { changes: NaN, value: /** @type {Part} */ (undefined), step: 0 };
    const current = () => {
      const { changes } = session.steering;
      if (known.changes === changes || !session.view) return known;
      const next = { changes, value: structuredClone(part(this.view)), step: session.stamp.step };
      for (const ahead of session.steering.after(next.step)) {
        if (next.value == null) break;
        next.value = step(next.value, ahead.control, ahead.step) ?? next.value;
        next.step = ahead.step;
      }
      return (known = next);
    };
    return {
      get value() {
        return current().value;
      },
      get step() {
        return current().step;
      },
    };
  }

  /**
   * Hears each event of an output once, in order. The first listener also gets those that came before it. Returns what stops it.
   * @param {string} output
   * @param {(event: any) => void} hear
   * @param {() => void} [miss] is called where events may have been missed
   */
  on(output, hear, miss) {
    this.#tellSoon();
    return this.#session.inbox.listen(output, { hear, miss });
  }

  /**
   * Hears the view: now if there is one, and whenever it changes. Returns what stops it.
   * @param {(view: View) => void} listener
   */
  onView(listener) {
    this.#viewListeners.add(listener);
    if (this.#session.view) fenced(() => listener(this.view));
    return () => void this.#viewListeners.delete(listener);
  }

  /**
   * Hears the state: now, and whenever it, its `reason` or the match's speed changes. Returns what stops it.
   * @param {(state: State) => void} listener
   */
  onState(listener) {
    this.#stateListeners.add(listener);
    fenced(() => listener(this.state));
    return () => void this.#stateListeners.delete(listener);
  }

  /** Gives the seat up and ends, once the waiting messages have reached the game or 5 s have passed. */
  async leave() {
    this.#line.leave(true);
    await this.ended;
  }

  /** Like `leave`, but the seat lingers, so that another client can go on as this player. */
  async close() {
    this.#line.leave(false);
    await this.ended;
  }

  /** No listener runs in the middle of one of the game's own calls. */
  #tellSoon() {
    if (!this.#isTelling) queueMicrotask(() => this.#tell());
    this.#isTelling = true;
  }

  #tell() {
    this.#isTelling = false;
    const { view, inbox, pace } = this.#session;
    const { ended } = this.#line;
    const before = this.#told;
    this.#told = { view, state: `${this.state} ${pace.speed} ${this.reason}` };
    if (view !== before.view) for (const listener of [...this.#viewListeners]) fenced(() => listener(this.view));
    inbox.deliver();
    if (this.#told.state !== before.state) for (const listener of [...this.#stateListeners]) fenced(() => listener(this.state));
    if (view || ended) this.#settleReady(view ? undefined : ended);
    if (!ended) return;
    this.#page.abort();
    this.#settleEnded(ended);
  }
}
