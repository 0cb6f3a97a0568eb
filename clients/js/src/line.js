// Keeps a session connected: it dials, greets, follows redirects, and tries again.

/** @import { Route } from "./route.js" */
/** @import { Session } from "./session.js" */
/** @import { Packet } from "./wire.js" */
import { join } from "./bytes.js";
import { RoomError, unreadable } from "./error.js";
import { bytesOf } from "./json.js";
import { LEAVE, MAX_BATCH_BYTES, MAX_TOKEN_BYTES, packets } from "./wire.js";

/** Each side sends something at least this often. */
const HEARTBEAT_SECS = 1;

/** A connection that is silent for this long is given up, and so is a try to make one. */
const SILENCE_SECS = 5;

/** A client that has not got into its room in this time gives up. One that has been in keeps trying. */
const FIRST_PATIENCE_SECS = 30;

/** How long a client that leaves waits for its messages to reach the game. */
const LEAVING_SECS = 5;

/** The least time between two messages to the server. */
const SPACING_SECS = 0.004;

export const now = () => performance.now() / 1000;

/**
 * What lasts as long as one try.
 * @typedef {object} Connection
 * @property {WebSocket} [socket]
 * @property {number} heardAt
 * @property {number} [sentAt] once it has greeted
 * @property {number} [welcomedAt]
 * @property {Uint8Array[]} parts of a batch that is not yet whole
 * @property {number} partsBytes
 */

export class Line {
  /** @type {RoomError | undefined} */
  ended;
  /** Why the last connection or try failed. */
  problem = "";
  /** When a server last sent the client away from a room that it was in. */
  movedAt = -Infinity;
  #session;
  #route;
  #options;
  /** @type {Connection | undefined} */
  #connection;
  #retryAt = 0;
  #startedAt = now();
  #hasEverOpened = false;
  /** @type {{until: number, givesUpSeat: boolean} | undefined} */
  #leaving;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #isWorking = false;

  /**
   * @param {Session} session
   * @param {Route} route
   * @param {{token: () => string | Promise<string>, Socket: typeof WebSocket, changed: () => void}} options
   */
  constructor(session, route, options) {
    this.#session = session;
    this.#route = route;
    this.#options = options;
  }

  /** Does what is due. It runs for every message too, since a hidden tab's timers hardly do. */
  work() {
    // The game's control function may send a message.
    if (this.#isWorking) return;
    clearTimeout(this.#timer);
    this.#isWorking = true;
    const next = this.#step(now());
    this.#isWorking = false;
    if (!this.ended) this.#timer = setTimeout(() => this.work(), Math.ceil(1000 * (Math.min(next, this.#leaving?.until ?? next) - now())));
    this.#options.changed();
  }

  /** The machine is online again, or the player has come back to the tab. */
  hurry() {
    this.#retryAt = 0;
    this.work();
  }

  /**
   * Returns when to work again.
   * @param {number} time
   */
  #step(time) {
    // One that is in its room still gives its seat up.
    if (this.#leaving && this.#leaving.until <= time && this.#connection?.welcomedAt === undefined) this.#endByLeaving();
    if (this.#connection && this.#connection.heardAt + SILENCE_SECS <= time) this.#retry("the server has been silent for 5 s", false);
    if (this.ended) return Infinity;
    if (!this.#connection && this.#retryAt <= time) this.#dial();
    const connection = this.#connection;
    if (!connection) return this.#retryAt;
    return Math.min(connection.heardAt + SILENCE_SECS, this.#transmit(time, connection));
  }

  /**
   * Returns when to send again.
   * @param {number} time
   * @param {Connection} connection
   */
  #transmit(time, connection) {
    if (connection.sentAt === undefined) return Infinity;
    const isWelcome = connection.welcomedAt !== undefined;
    if (isWelcome && this.#leaving && (!this.#session.outbox.length || this.#leaving.until <= time)) {
      if (this.#leaving.givesUpSeat) send(connection, [LEAVE]);
      this.#endByLeaving();
      return Infinity;
    }
    const dueAt = (sentAt = connection.sentAt ?? 0) => {
      const wanted = isWelcome ? this.#session.nextSend(connection.heardAt, !globalThis.document?.hidden) : Infinity;
      return Math.min(sentAt + HEARTBEAT_SECS, Math.max(wanted, sentAt + SPACING_SECS));
    };
    if (dueAt() <= time) {
      const out = isWelcome ? this.#session.write(time) : [];
      if (out.length || connection.sentAt + HEARTBEAT_SECS <= time) send(connection, out);
    }
    return dueAt();
  }

  async #dial() {
    /** @type {Connection} */
    const connection = (this.#connection = { heardAt: now(), parts: [], partsBytes: 0 });
    /** @param {() => void} action is skipped once the try has been given up */
    const ifCurrent = (action) => {
      if (connection !== this.#connection) return;
      action();
      this.work();
    };
    try {
      const token = await Promise.resolve().then(this.#options.token);
      if (typeof token !== "string" || bytesOf(token).length > MAX_TOKEN_BYTES) throw new Error(`a token is text of up to ${MAX_TOKEN_BYTES} bytes`);
      if (connection !== this.#connection) return;
      const url = this.#route.current;
      const socket = (connection.socket = new this.#options.Socket(url));
      socket.binaryType = "arraybuffer";
      socket.onopen = () =>
        ifCurrent(() => {
          this.#hasEverOpened = true;
          connection.heardAt = now();
          send(connection, this.#session.greeting(token));
        });
      socket.onmessage = ({ data }) => ifCurrent(() => this.#receive(connection, data));
      const cause = () => (connection.sentAt === undefined ? `${url.split("?")[0]} cannot be reached` : "the connection has closed");
      socket.onclose = socket.onerror = () => ifCurrent(() => this.#retry(cause(), true));
    } catch (error) {
      ifCurrent(() => this.#retry(error instanceof Error ? error.message : String(error), false));
    }
  }

  /**
   * @param {Connection} connection
   * @param {unknown} data
   */
  #receive(connection, data) {
    connection.heardAt = now();
    try {
      const message = data instanceof ArrayBuffer ? new Uint8Array(data) : [];
      if (!(message instanceof Uint8Array && message[0] <= 1)) throw new RoomError("failed", "the server does not speak frameloop-net");
      if ((connection.partsBytes += message.length) > MAX_BATCH_BYTES + (1 << 12)) throw unreadable("a batch that is too large");
      connection.parts.push(message.subarray(1));
      if (message[0] === 1) return;
      const batch = join(connection.parts.splice(0));
      connection.partsBytes = 0;
      let views = 0;
      for (const packet of packets(batch)) {
        // A few bytes can stand for a large view, so many in one batch would be unbounded work.
        if (packet.type === "view" && ++views > 1) throw unreadable("two views in one batch");
        this.#take(connection, packet);
        if (connection !== this.#connection) break;
      }
    } catch (error) {
      this.end(error instanceof RoomError ? error : unreadable(`what cannot be read: ${error}`));
    }
  }

  /**
   * @param {Connection} connection
   * @param {Packet} packet
   */
  #take(connection, packet) {
    const session = this.#session;
    const isWelcome = connection.welcomedAt !== undefined;
    const isSentAway = packet.type === "redirect" || (packet.type === "close" && packet.why === "again");
    if (isWelcome && isSentAway) this.movedAt = connection.heardAt;
    if (packet.type === "close") {
      if (packet.why === "again") return this.#retry(packet.reason, true);
      if (packet.why === "over" && !isWelcome) session.inbox.missTheRest();
      this.end(new RoomError(packet.why, packet.reason));
    } else if (packet.type === "redirect") {
      session.room = packet.room;
      const wait = this.#route.redirect(packet.address);
      if (wait === undefined) this.#retry(`the match is at ${packet.address}, which is no WebSocket's address, or has no TLS`, false);
      else this.#wait(wait, "the match is on another node");
    } else if (packet.type === "nodes") {
      this.#route.learn(packet.nodes);
    } else if (!isWelcome) {
      if (packet.type !== "welcome") throw unreadable("a part of a room before its welcome");
      connection.welcomedAt = connection.heardAt;
      session.welcome(connection.heardAt, packet);
    } else if (packet.type !== "view" || !this.#leaving) {
      session.take(connection.heardAt, packet);
    }
  }

  /**
   * @param {string} cause
   * @param {boolean} hasAnswered
   */
  #retry(cause, hasAnswered) {
    const welcomedAt = this.#connection?.welcomedAt ?? Infinity;
    if (welcomedAt + HEARTBEAT_SECS <= now()) this.#route.forgetFailures();
    this.#wait(this.#route.fail(hasAnswered && welcomedAt < Infinity), cause);
  }

  /**
   * @param {number} seconds
   * @param {string} cause
   */
  #wait(seconds, cause) {
    this.#hangUp();
    this.problem = cause;
    this.#retryAt = now() + seconds;
    const isHopeless = !this.#hasEverOpened || this.#startedAt + FIRST_PATIENCE_SECS <= now();
    if (!this.#session.view && isHopeless) this.end(new RoomError("failed", `could not connect: ${cause}`));
  }

  #hangUp() {
    const socket = this.#connection?.socket;
    this.#connection = undefined;
    socket?.close();
    this.#session.disconnected();
  }

  /** @param {RoomError} error */
  end(error) {
    this.ended ??= error;
    this.#hangUp();
  }

  #endByLeaving() {
    this.end(new RoomError("over", "the client has left"));
  }

  /** @param {boolean} givesUpSeat */
  leave(givesUpSeat) {
    // Connecting only to say nothing could displace the client that goes on as this player.
    if (!givesUpSeat && !this.#session.outbox.length) this.#endByLeaving();
    this.#leaving ??= { until: now() + LEAVING_SECS, givesUpSeat };
    this.work();
  }
}

/**
 * @param {Connection} connection
 * @param {number[]} bytes
 */
function send(connection, bytes) {
  connection.sentAt = now();
  // One that is closing would log an error, and says so itself in a moment.
  if (connection.socket?.readyState === 1) connection.socket.send(new Uint8Array(bytes));
}
