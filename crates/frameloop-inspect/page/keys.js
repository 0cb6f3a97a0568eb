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
  "[": () => changeSpeed((speed) => speed / 2),
  "]": () => changeSpeed((speed) => speed * 2),
  1: () => changeSpeed(() => 1),
  d: edit("delta"),
  r: edit("rate"),
  s: edit("speed"),
  b: press("whole-budget"),
  j: () => moveSelection(1),
  k: () => moveSelection(-1),
  "/": edit("search"),
  "?": press("help"),
};

/** The keys that go on acting while they are held. */
const REPEATING = [".", "a", "j", "k"];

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
    const takesKey = key === " " ? "input, select, button:enabled, summary" : "input:not([type=checkbox]), select";
    if (!Object.hasOwn(ACTIONS, key) || target.matches(takesKey)) return;
    event.preventDefault();
    if (!event.repeat || REPEATING.includes(key)) ACTIONS[key]();
  });
  // After a click with the mouse, Space should pause, and not press that button again.
  document.addEventListener("click", ({ detail, target }) => {
    if (detail > 0 && target instanceof Element) target.closest("button")?.blur();
  });
}
