// The rows of the list. Each belongs to one loop for as long as it is shown, so focus and clicks stay with that loop.

/** @import { Status } from "./types.js" */
import { byId, children, write } from "./dom.js";
import { count, duration, spaced, tone } from "./format.js";

const list = byId("loops");

/** @type {Map<string, HTMLElement>} */
let rows = new Map();

/** @param {string} name */
export const rowOf = (name) => rows.get(name)?.querySelector("a");

/** The name of the loop whose row has the focus. */
export const focusedRow = () => [...rows].find(([, row]) => row.contains(document.activeElement))?.[0];

/**
 * @param {Status[]} loops
 * @param {string | null} selected
 * @param {(name: string) => string} linkTo
 */
export function drawRows(loops, selected, linkTo) {
  const [focused, names] = [focusedRow(), [...new Set(loops.map((loop) => loop.name))]];
  // A row that has the focus outstays its loop's place in the list.
  const hasLeft = focused !== undefined && !names.includes(focused);
  if (hasLeft) names.splice([...rows.keys()].indexOf(focused), 0, focused);
  for (const [name, row] of rows) if (!names.includes(name)) row.remove();
  rows = new Map(names.map((name) => [name, rows.get(name) ?? document.createElement("li")]));
  arrange([...rows.values()], focused === undefined ? undefined : rows.get(focused));
  for (const [name, row] of rows) {
    const [link] = children(row, 1, "a");
    link.setAttribute("href", linkTo(name));
    link.setAttribute("aria-current", String(name === selected));
    link.title = name;
    // One node may remember a loop that has ended, while its match goes on at another.
    const namesakes = loops.filter((loop) => loop.name === name);
    fill(link, name, namesakes.find((loop) => loop.mode !== "ended") ?? namesakes[0]);
  }
}

/**
 * An element that is moved loses the focus, so the others move around it.
 * @param {HTMLElement[]} wanted
 * @param {HTMLElement | undefined} fixed
 */
function arrange(wanted, fixed) {
  if (wanted.every((row, index) => list.children[index] === row)) return;
  if (!fixed) return list.append(...wanted);
  const index = wanted.indexOf(fixed);
  fixed.before(...wanted.slice(0, index));
  fixed.after(...wanted.slice(index + 1));
}

/**
 * Only saves that fail take up room in a row.
 * @param {Status} loop
 */
function saves({ saved_frame, save_error }) {
  if (!save_error) return "";
  return saved_frame === undefined ? " · not saved" : ` · not saved since ${count(saved_frame)}`;
}

/**
 * @param {HTMLElement} link
 * @param {string} name
 * @param {Status | undefined} loop
 */
function fill(link, name, loop) {
  const [title, state, note, node] = children(link, loop?.node ? 4 : 3, "span");
  const word = loop && (loop.health.condition === "ok" ? loop.mode : loop.health.condition);
  const dropped = loop?.dropped_ns ? ` · ${duration(loop.dropped_ns)} dropped` : "";
  link.className = tone(word ?? "");
  write(title, name);
  write(state, spaced(word ?? ""), "word");
  write(note, loop ? `${loop.rate} · frame ${count(loop.frame)}${dropped}${saves(loop)}` : "no longer in this list", "note");
  if (loop?.node) write(node, `on ${loop.node}`, "note");
}
