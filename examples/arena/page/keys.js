// The keyboard. Keys are named by their place, so WASD sits where it should on any layout.

/** @typedef {{type: "steer", x: number, y: number} | {type: "kick"}} Key */

const LEFT = ["ArrowLeft", "KeyA"];
const RIGHT = ["ArrowRight", "KeyD"];
const UP = ["ArrowUp", "KeyW"];
const DOWN = ["ArrowDown", "KeyS"];

/** @type {Set<string>} */
const held = new Set();

/** @returns {Key} The way that the keys point now. */
export function steering() {
  const any = (/** @type {string[]} */ codes) => Number(codes.some((code) => held.has(code)));
  return { type: "steer", x: any(RIGHT) - any(LEFT), y: any(DOWN) - any(UP) };
}

/** @param {(key: Key) => void} send Called for each change. */
export function listenToKeys(send) {
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (![...LEFT, ...RIGHT, ...UP, ...DOWN, "Space"].includes(event.code)) return;
    event.preventDefault();
    if (event.repeat) return;
    if (event.code === "Space") return send({ type: "kick" });
    held.add(event.code);
    send(steering());
  });
  addEventListener("keyup", (event) => {
    if (held.delete(event.code)) send(steering());
  });
  // A key that is let go in another window sends no keyup here.
  addEventListener("blur", () => {
    held.clear();
    send(steering());
  });
}
