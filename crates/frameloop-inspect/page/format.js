/** @import { Frame, Status } from "./types.js" */

export const STAGES = ["Early", "Fixed", "Late", "After"];

/** @type {Record<string, string>} */
const TONES = {
  running: "good",
  on_demand: "good",
  paused: "calm",
  frozen: "calm",
  late: "warn",
  gated: "warn",
  stalled: "bad",
  stuck: "bad",
  faulted: "bad",
  unsaved: "bad",
};

/** @param {string} word a mode or a condition */
export const tone = (word) => TONES[word] ?? "";

/** @param {string} word */
export const spaced = (word) => word.replace("_", " ");

/**
 * A name for use in a sentence, where a long one would hide the rest.
 * @param {string} name
 */
export function quoted(name) {
  const letters = [...name];
  return `“${letters.length > 40 ? `${letters.slice(0, 39).join("")}…` : name}”`;
}

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export const matches = (n) => `${count(n)} ${n === 1 ? "match" : "matches"}`;

/**
 * How many frames going on from here would drop.
 * @param {Status} status
 */
export const futureOf = ({ past, frame }) => (past ? past.last - frame : 0);

/**
 * Tells one frame from every other, also from one of the same number.
 * @param {Status} status
 */
export const momentOf = ({ name, branch = 0, frame }) => `${branch} ${frame} ${name}`;

/** @param {number[]} values */
export const sum = (values) => values.reduce((a, b) => a + b, 0);

/** @param {Frame} frame */
export const costOf = (frame) => sum(frame.stages_ns);

/** @param {Frame} frame */
export const isAdvance = (frame) => frame.lateness_ns === null;

/** @param {Status} status */
export const budgetOf = (status) => 1e9 / status.rate_hz;

/** @param {number} share */
export const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(1)}%`);

/**
 * A length of time, to three digits.
 * @param {number} ns
 */
export function duration(ns) {
  if (ns === 0) return "0";
  if (ns >= 60e9) return clock(ns);
  if (ns < 999.5) return `${Math.round(ns)} ns`;
  const [size, unit] = ns < 999.5e3 ? [1e3, "µs"] : ns < 999.5e6 ? [1e6, "ms"] : [1e9, "s"];
  return `${(ns / size).toPrecision(3)} ${unit}`;
}

/**
 * A point in simulated time, to the millisecond.
 * @param {number} ns
 */
export function clock(ns) {
  const ms = Math.round(ns / 1e6);
  const hours = Math.floor(ms / 3.6e6);
  const rest = new Date(ms % 3.6e6).toISOString().slice(14, 23);
  return hours ? `${hours}:${rest}` : rest;
}
