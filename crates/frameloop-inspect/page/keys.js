import { isCommanding } from "./commands.js";
import { changeSpeed, discardEdits, togglePause } from "./controls.js";
import { byId } from "./dom.js";
import { moveSelection } from "./list.js";

/** @param {string} id */
const press = (id) => () => byId(id).click();

/** @param {string} id */
const edit = (id) => () => {
  byId(id).focus();
  byId(id, HTMLInputElement).select();
};

/** @type {Record<string, () => void>} */
const ACTIONS = {
  " ": togglePause,
  ".": press("step"),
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
const repeats = (key) => ["j", "k"].includes(key) || ([".", "a"].includes(key) && !isCommanding());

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
    const pressable = "input[type=checkbox], button:not([aria-disabled=true]), summary";
    const takesKey = target.matches("input:not([type=checkbox]), select") || (key === " " && target.matches(pressable));
    if (!Object.hasOwn(ACTIONS, key) || takesKey) return;
    event.preventDefault();
    if (!event.repeat || repeats(key)) ACTIONS[key]();
  });
  // After a click with the mouse, Space should pause, and not press that button again.
  document.addEventListener("click", ({ detail, target }) => {
    if (detail > 0 && target instanceof Element) target.closest("button")?.blur();
  });
}
