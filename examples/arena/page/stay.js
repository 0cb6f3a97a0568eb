// A stay in one room: as a player if that is wanted and there is a place, and otherwise as a watcher.

import { lastTeam, rememberTeam, secret } from "./identity.js";
import { withLag } from "./lag.js";
import { Room } from "./play/js/frameloop.js";
import { Runner } from "./prediction.js";

/** @import { Address } from "./address.js" */
/** @import { View } from "./pitch.js" */
/** @import { RoomError } from "./play/js/frameloop.js" */
/** @import { Vector } from "./prediction.js" */
/** @import { Servers } from "./servers.js" */

/** A client reconnects by itself. This is for one that was turned away, or never got in. */
const RETRY_MS = 1500;

export class Stay {
  /** The latest that has got in. @type {Room<View> | undefined} */
  room;
  /** @type {Runner | undefined} */
  runner;
  /** Why the latest try failed. @type {RoomError | undefined} */
  failure;
  /** Another tab has the player. Two tabs that each took it back unasked would never stop. */
  isReplaced = false;
  /** @type {Room<View> | undefined} */
  #trying;
  #page;
  #name;
  #plays;
  #timer = setInterval(() => this.#mend(), RETRY_MS);
  #isOver = false;
  #isIntroduced = false;

  /** @param {{servers: Servers, address: () => Address, steering: () => Vector}} page */
  constructor(page) {
    this.#page = page;
    this.#name = page.address().room ?? "arena-1";
    this.#plays = !page.address().watch;
    this.#mend();
  }

  /** Whether its client has ended, or it has none. */
  get isOut() {
    return ["replaced", "refused", "over", "failed"].includes(this.room?.state ?? "failed");
  }

  get isSeated() {
    return !this.isOut && this.room?.player !== undefined;
  }

  /** Why there is no connection, if one has been lost or refused. */
  get trouble() {
    if (!this.isOut) return this.room?.state === "lost" ? this.room.reason : "";
    return this.#trying?.reason || (this.failure?.message ?? "");
  }

  kick() {
    // A kick that had to wait would come as a surprise.
    const { isPaused = true, speed = 0, waitingMessages = 0 } = this.room?.status ?? {};
    if (this.isSeated && !this.room?.reason && !isPaused && speed > 0 && waitingMessages < 8) this.room?.act("requests", "kick");
  }

  get #profile() {
    return { name: this.#page.address().name, team: lastTeam(this.#name) };
  }

  /** The match may have the player under another name, or in the other team. It is told once it runs. */
  introduce() {
    this.#isIntroduced = false;
  }

  /** Gives up the seat, which a lost connection does not. */
  end() {
    this.#isOver = true;
    clearInterval(this.#timer);
    this.room?.leave();
    this.#trying?.close();
  }

  async #mend() {
    this.isReplaced ||= this.room?.state === "replaced";
    const wantsSeat = this.#plays && !this.isReplaced;
    if (this.#trying || this.#isOver || (wantsSeat ? this.isSeated : !this.isOut)) return;
    await this.#try(wantsSeat);
    if (wantsSeat && this.isOut && this.failure?.state === "refused" && !this.#isOver) await this.#try(false);
  }

  /** @param {boolean} plays */
  async #try(plays) {
    const { servers, address, steering } = this.#page;
    const token = () => (plays ? JSON.stringify({ secret: secret(), ...this.#profile }) : "");
    const options = { room: this.#name, token, nodes: servers.known, WebSocket: withLag(() => address().lagMs) };
    /** @type {Room<View>} */
    const room = (this.#trying = new Room(servers.known[0], options));
    this.failure = await room.ready.then(() => undefined, (/** @type {RoomError} */ error) => error);
    this.#trying = undefined;
    if (this.failure?.state === "failed") servers.tryAnother();
    if (this.failure || this.#isOver) return;
    this.room?.leave();
    [this.room, this.runner] = [room, plays ? new Runner(room, steering) : undefined];
    room.ended.then(() => this.#mend());
    let timesGoneBack = -1;
    room.onView(({ me, players }) => {
      servers.learn(room);
      if (timesGoneBack !== room.status.timesGoneBack) this.introduce();
      timesGoneBack = room.status.timesGoneBack;
      if (!me || room.status.isPaused || this.isOut || this.#isOver) return;
      if (this.#isIntroduced) return rememberTeam(this.#name, players[me.id].team);
      room.send("requests", { profile: this.#profile });
      this.#isIntroduced = true;
    });
  }
}
