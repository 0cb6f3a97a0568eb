// Where to connect next, and how soon.

/** The waits between tries that fail. The longest is short, since a player is waiting. */
const [FIRST_WAIT_SECS, LONGEST_WAIT_SECS] = [0.025, 2];

/** So many redirects in a row are followed at once. More suggest that nodes disagree. */
const QUICK_REDIRECTS = 3;

/** A node that was away when the client was last told of them may be the first to come back. */
const MAX_KNOWN = 32;

export class Route {
  /** The URL to try next. */
  current;
  /**
   * The other nodes' URLs: those that the server has named last, and then those before.
   * @type {string[]}
   */
  nodes = [];
  #first;
  #turn = 0;
  #failures = 0;
  #redirects = 0;

  /** @param {string | URL} url it may be relative to the page */
  constructor(url) {
    const base = globalThis.location?.href;
    this.#first = new URL(new URL(url, base).href.replace(/^http/, "ws").replace(/#.*/, ""));
    if (!/^wss?:$/.test(this.#first.protocol)) throw new TypeError(`the URL is ${url}, but must start with ws:// or wss://`);
    this.current = this.#first.href;
  }

  /**
   * What a node's address leaves out, the scheme or the path, is as in the first URL. No token leaves TLS behind.
   * @param {string} address
   */
  #resolve(address) {
    const { protocol, pathname, search } = this.#first;
    const text = (address.includes("://") ? address.replace(/^http/, "ws") : `${protocol}//${address}`).replace(/\/+$/, "");
    const url = text.split("/").length > 3 ? text : text + pathname + search;
    return URL.canParse(url) && (url.startsWith("wss://") || url.startsWith(`${protocol}//`)) ? new URL(url).href : undefined;
  }

  /** @param {string[]} addresses */
  learn(addresses) {
    const named = addresses.flatMap((address) => this.#resolve(address) ?? []);
    this.nodes = [...new Set([...named, this.current, ...this.nodes])].slice(0, MAX_KNOWN);
    this.#turn = 0;
  }

  /** A connection has lasted, so the next try may come at once. */
  forgetFailures() {
    this.#failures = 0;
  }

  /**
   * Returns how long to wait, or nothing if that node cannot be used.
   * @param {string} address
   */
  redirect(address) {
    const url = this.#resolve(address);
    if (url === undefined) return undefined;
    this.current = url;
    return ++this.#redirects <= QUICK_REDIRECTS ? 0 : this.#wait(1);
  }

  /**
   * Returns how long to wait.
   * @param {boolean} wasAnswering a server that was is asked once more
   */
  fail(wasAnswering) {
    this.#redirects = 0;
    const all = [...new Set([...this.nodes, this.#first.href])];
    if (!wasAnswering) {
      if (all[this.#turn % all.length] === this.current) this.#turn += 1;
      this.current = all[this.#turn++ % all.length];
    }
    return this.#wait(all.length);
  }

  /** @param {number} nodes a round of them all takes no more than a few of the longest waits */
  #wait(nodes) {
    if (++this.#failures === 1) return 0;
    const longest = LONGEST_WAIT_SECS / Math.min(nodes, 8);
    // Clients that one failure has hit should not come back in step.
    return Math.min(longest, FIRST_WAIT_SECS * 2 ** (this.#failures - 2)) * (0.5 + Math.random() / 2);
  }
}
