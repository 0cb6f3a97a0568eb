// The keyboard. Keys are named by their place, so WASD sits where it should on any layout.

/** @import { Vector } from "./prediction.js" */

const LEFT = ["ArrowLeft", "KeyA"];
const RIGHT = ["ArrowRight", "KeyD"];
const UP = ["ArrowUp", "KeyW"];
const DOWN = ["ArrowDown", "KeyS"];

/**
 * @param {() => void} kick
 * @returns {() => Vector} The way that the keys point now.
 */
export function listenToKeys(kick) {
  /** @type {Set<string>} */
  const held = new Set();
  addEventListener("keydown", (event) => {
    // Such a key can open a list or a menu.
    if (keepsKeys(event.target) || event.ctrlKey || event.metaKey || event.altKey) return held.clear();
    if (![...LEFT, ...RIGHT, ...UP, ...DOWN, "Space"].includes(event.code)) return event.target instanceof HTMLSelectElement && held.clear();
    event.preventDefault();
    if (event.code !== "Space") held.add(event.code);
    else if (!event.repeat) kick();
  });
  addEventListener("keyup", (event) => held.delete(event.code));
  // A key that is let go in another window, a menu or an open list sends no keyup here. One that is still held repeats.
  for (const type of ["blur", "contextmenu", "focusin", "visibilitychange"]) addEventListener(type, () => held.clear());
  addEventListener("pointerdown", ({ target }) => target instanceof HTMLSelectElement && held.clear());

  const any = (/** @type {string[]} */ codes) => Number(codes.some((code) => held.has(code)));
  return () => [any(RIGHT) - any(LEFT), any(DOWN) - any(UP)];
}

/**
 * A list that is closed with no choice made keeps the focus and tells nobody, so only an open one keeps the keys.
 * @param {EventTarget | null} target
 */
function keepsKeys(target) {
  if (target instanceof HTMLSelectElement) return CSS.supports("selector(:open)") && target.matches(":open");
  return target instanceof HTMLInputElement;
}
