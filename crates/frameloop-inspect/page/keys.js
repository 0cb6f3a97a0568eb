import { isCommanding } from "./commands.js";
import { changeSpeed, discardEdits, togglePause } from "./controls.js";
import { byId } from "./dom.js";
import { moveSelection } from "./list.js";
import { scrubBy, scrubBySeconds } from "./scrubber.js";

/** @param {string} id */
const press = (id) => () => byId(id).click();

/** @param {string} id */
const edit = (id) => () => {
  byId(id).focus();
  byId(id, HTMLInputElement).select();
};

/** @type {Record<string, (event: KeyboardEvent) => void>} */
const ACTIONS = {
  " ": togglePause,
  ".": press("step"),
  arrowleft: ({ shiftKey }) => (shiftKey ? scrubBySeconds(-1) : scrubBy(-1)),
  arrowright: ({ shiftKey }) => (shiftKey ? scrubBySeconds(1) : scrubBy(1)),
  a: press("advance"),
  i: press("interrupt"),
  "[": () => changeSpeed("slower"),
  "]": () => changeSpeed("faster"),
  1: () => changeSpeed("normal"),
  d: edit("delta"),
  r: edit("rate"),
  s: edit("speed"),
  b: press("whole-budget"),
  j: () => moveSelection(1),
  k: () => moveSelection(-1),
  "/": edit("search"),
  "?": press("help"),
};

/**
 * Whether a key that is held acts again. Advances must not pile up, or they would go on after it is let go.
 * @param {string} key
 */
const repeats = (key) => ["j", "k", "arrowleft", "arrowright"].includes(key) || ([".", "a"].includes(key) && !isCommanding());

/**
 * Whether the element that has the focus has its own use for a key.
 * @param {HTMLElement} target
 * @param {string} key
 */
function takesKey(target, key) {
  if (target.matches("input:not([type=checkbox], [type=range]), select")) return true;
  if (key === " ") return target.matches("input[type=checkbox], button:not([aria-disabled=true]), summary");
  return key.startsWith("arrow") && target.matches("[tabindex]") && target.scrollWidth > target.clientWidth;
}

export function startKeys() {
  byId("help").addEventListener("click", () => byId("shortcuts", HTMLDialogElement).showModal());
  document.addEventListener("keydown", (event) => {
    const { target } = event;
    // Many keyboards type brackets with AltGr or Option.
    const isModified = (event.ctrlKey || event.metaKey || event.altKey) && !(event.altKey && "[]".includes(event.key));
    if (isModified || !(target instanceof HTMLElement) || document.querySelector("dialog[open]")) return;
    const key = event.key.toLowerCase();
    if (key === "escape") {
      target.blur();
      return discardEdits();
    }
    if (!Object.hasOwn(ACTIONS, key) || takesKey(target, key)) return;
    event.preventDefault();
    if (!event.repeat || repeats(key)) ACTIONS[key](event);
  });
  // After a click with the mouse, Space should pause, and not press that button again.
  document.addEventListener("click", ({ detail, target }) => {
    if (detail > 0 && target instanceof Element) target.closest("button")?.blur();
  });
}
