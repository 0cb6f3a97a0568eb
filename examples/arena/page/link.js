// One WebSocket, from its opening to the reason why it was lost.

import { Delay } from "./delay.js";

/** @typedef {{cause: string, isRoomGone: boolean, isStranger?: boolean}} Loss */

/** The server speaks ten times a second. Looks are counted, not time, so that the page's own stall is no silence. */
const LOOK_MS = 500;
const MAX_SILENT_LOOKS = 6;
/** A slow link needs longer for its handshakes. */
const MAX_OPENING_LOOKS = 16;
const ASK_MS = 3000;
/** Inputs that wait in the browser behind this many bytes would come too late to be of use. */
const MAX_BUFFERED_BYTES = 65_536;

export class Link {
  #socket;
  #up = new Delay();
  #down = new Delay();
  #watchdog;
  #looksLeft = MAX_OPENING_LOOKS;
  #isClosed = false;
  #lagMs;
  #lose;

  /**
   * @param {string} url In its HTTP form.
   * @param {object} owner It hears nothing after `close`, or after the loss.
   * @param {() => number} owner.lagMs The round trip to add.
   * @param {(update: any) => void} owner.hear
   * @param {(loss: Loss) => void} owner.lose
   */
  constructor(url, { lagMs, hear, lose }) {
    this.#lagMs = lagMs;
    this.#lose = (/** @type {Loss} */ loss) => {
      if (this.#isClosed) return;
      this.close();
      lose(loss);
    };
    let hasOpened = false;
    try {
      this.#socket = new WebSocket(url.replace(/^http/i, "ws"));
    } catch {
      // As from a page with TLS to a node without. The owner hears of it once it has this link.
      queueMicrotask(() => this.#lose({ cause: `this page may not connect to ${url.split("?")[0]}`, isRoomGone: false }));
      return;
    }
    this.#socket.onmessage = ({ data }) => {
      [hasOpened, this.#looksLeft] = [true, MAX_SILENT_LOOKS];
      this.#down.pass(lagMs() / 2, () => this.#isClosed || hear(JSON.parse(data)));
    };
    this.#socket.onclose = async ({ reason }) => {
      // The loss must not overtake the last message, which may say where to go.
      if (hasOpened) this.#down.pass(lagMs() / 2, () => this.#lose({ cause: reason, isRoomGone: false }));
      else if (!this.#isClosed) this.#lose(await askWhy(url));
    };
    this.#watchdog = setInterval(() => {
      if (--this.#looksLeft <= 0) this.#lose({ cause: "nothing comes from the server", isRoomGone: false });
    }, LOOK_MS);
  }

  /** @param {object} message */
  send(message) {
    if ((this.#socket?.bufferedAmount ?? 0) > MAX_BUFFERED_BYTES) {
      return this.#lose({ cause: "nothing gets to the server", isRoomGone: false });
    }
    this.#up.pass(this.#lagMs() / 2, () => {
      if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
    });
  }

  close() {
    this.#isClosed = true;
    clearInterval(this.#watchdog);
    this.#up.flush();
    this.#socket?.close();
  }
}

/**
 * A browser hides why a WebSocket was refused, so the server tells a plain request to the same address.
 * @param {string} url
 * @returns {Promise<Loss>}
 */
async function askWhy(url) {
  try {
    const answer = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(ASK_MS) });
    // Anything else is a proxy's own page.
    if (answer.headers.get("content-type")?.startsWith("text/plain")) {
      const blocked = "the server answers, but its WebSocket does not, so a proxy may be in the way";
      const cause = answer.status === 400 ? blocked : await answer.text();
      return { cause, isRoomGone: answer.status === 404, isStranger: answer.status === 403 };
    }
  } catch {
    // As below.
  }
  return { cause: "the server does not answer", isRoomGone: false };
}
