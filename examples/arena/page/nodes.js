// Which server the page talks to. In a cluster that changes while the page stays, and the player's secret with it.

export class Nodes {
  #home = new URL("./", location.href).href;
  #current = this.#home;
  /** Those to ask where the room is, should its own die. @type {string[]} */
  #known = [];
  #turn = 0;

  /**
   * @param {string} path
   * @returns {string} Its address on the current node.
   */
  url(path) {
    return new URL(path, this.#current).href;
  }

  /** @param {string[]} addresses */
  learn(addresses) {
    // A node that drains does not name itself, and may be the first to come back.
    this.#known = [...new Set([...addresses.map(folder), this.#current])];
  }

  /** @param {string} address */
  goTo(address) {
    this.#current = folder(address);
  }

  /**
   * Loads the page of the current node, which does not know this one's origin: no node that did is left. The secret stays
   * behind, since a page that took one from its address could be given anyone's.
   */
  moveIn() {
    if (this.#current !== this.#home) location.replace(this.#current + location.search);
  }

  /** Any node can say where a room is. A server that is alone is tried again. */
  tryAnother() {
    const others = [...new Set([...this.#known, this.#home])].filter((node) => node !== this.#current);
    if (others.length) this.#current = others[this.#turn++ % others.length];
  }
}

/**
 * A node behind a proxy may have a path, which a relative address keeps only if it ends in a slash.
 * @param {string} address
 */
const folder = (address) => address.replace(/\/*$/, "/");
