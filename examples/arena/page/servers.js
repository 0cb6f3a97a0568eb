// The servers that this page knows, and their rooms. In a cluster, a page can outlive the node that it came from.

/** @import { Room } from "./play/js/frameloop.js" */

const MAX_KNOWN = 32;
const PATIENCE_MS = 2000;

/** The address of a server's page, from that of its WebSocket. */
const pageOf = (/** @type {string} */ socket) => new URL("./", socket.replace(/^ws/, "http")).href;

export class Servers {
  /** As a server last listed them. @type {string[] | undefined} */
  rooms;
  /** Which server answered when the rooms were last asked for. @type {"own" | "other" | undefined} */
  answering;
  #own = new URL("play", location.href).href.replace(/^http/, "ws");
  /** Their WebSockets. The first is the one to try next. */
  known = [this.#own];

  get page() {
    return pageOf(this.known[0]);
  }

  /** @param {Room} room one that is connected */
  learn({ status }) {
    this.known = [...new Set([status.url, ...status.nodes, this.#own, ...this.known])].slice(0, MAX_KNOWN);
  }

  tryAnother() {
    this.known.push(...this.known.splice(0, 1));
  }

  async listRooms() {
    for (const socket of new Set([this.#own, this.known[0]])) {
      try {
        const answer = await fetch(`${pageOf(socket)}rooms`, { signal: AbortSignal.timeout(PATIENCE_MS) });
        this.rooms = await answer.json();
        return void (this.answering = socket === this.#own ? "own" : "other");
      } catch {
        // The room's state tells of a server that is away.
      }
    }
    this.answering = undefined;
  }
}
