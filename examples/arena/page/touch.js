// A stick for one thumb, and a button for the other.

/** @import { Vector } from "./prediction.js" */

/** Of the stick's radius: a resting thumb does not run, and full speed needs no stretch to the rim. */
const DEAD_ZONE = 0.15;
const FULL_SPEED = 0.7;

/**
 * @param {HTMLElement} stick
 * @param {HTMLElement} button
 * @param {() => void} kick
 * @returns {() => Vector} The way that the stick points now.
 */
export function listenToTouch(stick, button, kick) {
  /** @type {Vector} */
  let way = [0, 0];
  /** @type {number | undefined} */
  let thumb;

  const point = (/** @type {Vector} */ [x, y]) => {
    way = [x, y];
    stick.style.setProperty("--x", String(x));
    stick.style.setProperty("--y", String(y));
  };
  const follow = (/** @type {PointerEvent} */ event) => {
    if (event.pointerId !== thumb) return;
    const { left, top, width } = stick.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top].map((along) => (2 * along) / width - 1);
    const length = Math.hypot(x, y);
    const scale = length < DEAD_ZONE ? 0 : 1 / Math.max(length, FULL_SPEED);
    point([x * scale, y * scale]);
  };
  const letGo = () => {
    thumb = undefined;
    point([0, 0]);
  };

  stick.addEventListener("pointerdown", (event) => {
    thumb = event.pointerId;
    stick.setPointerCapture(thumb);
    follow(event);
  });
  stick.addEventListener("pointermove", follow);
  for (const end of /** @type {const} */ (["pointerup", "pointercancel", "lostpointercapture"])) {
    stick.addEventListener(end, (event) => event.pointerId === thumb && letGo());
  }
  addEventListener("blur", letGo);
  button.addEventListener("pointerdown", kick);
  // A click with no pointer comes from the keyboard or a screen reader.
  button.addEventListener("click", (event) => event.detail === 0 && kick());
  for (const control of [stick, button]) control.addEventListener("contextmenu", (event) => event.preventDefault());
  return () => way;
}
