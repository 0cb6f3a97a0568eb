// Moves the selected loop through its kept past, and says what going on from there would drop.

/** @import { Changes, Status } from "./types.js" */
import { inTurn, isCommanding, perform, report, tell } from "./commands.js";
import { isStale } from "./connection.js";
import { byId, enable, onPress, write } from "./dom.js";
import { count, futureOf, plural } from "./format.js";

/** A comparison takes two more rewinds, so it waits until the scrubbing rests. */
const REST_MS = 200;

const slider = byId("scrub", HTMLInputElement);

/** @type {Status | null} */
let current = null;
/**
 * Where the loop is to go, until it is there. A drag passes frames faster than a loop can, so only the last counts.
 * @type {{frame: number, isSent: boolean} | null}
 */
let wish = null;
let [isHeld, comparisons, restTimer] = [false, 0, 0];
/** @type {(status: Status, changes: Changes) => void} */
let onChanges = () => {};

/** Whether the loop may be at a frame that it only passes through. */
export const isScrubbing = () => wish !== null || comparisons > 0;

const canScrub = () => current?.past !== undefined && current.mode !== "ended" && !isStale();

/** @param {typeof onChanges} listener */
export function startScrubber(listener) {
  onChanges = listener;
  slider.addEventListener("input", () => scrubTo(slider.valueAsNumber));
  slider.addEventListener("pointerdown", () => (isHeld = true));
  for (const type of ["pointerup", "pointercancel", "blur"]) addEventListener(type, () => (isHeld = false));
  byId("scrubber").addEventListener("pointerenter", () => holdStill(true));
  byId("scrubber").addEventListener("pointerleave", () => holdStill(false));
  onPress("frame-back", () => scrubBy(-1));
  onPress("frame-forward", () => scrubBy(1));
  onPress("to-latest", () => scrubTo(Infinity));
  onPress("compare", compare);
  // These go once they have acted, and would take the focus with them.
  for (const id of ["go-on", "to-latest", "compare"]) onPress(id, () => slider.focus({ preventScroll: true }));
}

/**
 * Labels and notices above the scrubber come and go as it is used, and must not move it from under the pointer.
 * @param {boolean} isStill
 */
function holdStill(isStill) {
  for (const part of [byId("above"), byId("readout")]) {
    part.style.height = isStill ? `${part.getBoundingClientRect().height}px` : "";
    part.style.overflowY = isStill ? "clip" : "";
  }
}

export function resetScrubber() {
  [current, wish] = [null, null];
  clearTimeout(restTimer);
}

/** @param {number} frames back if negative */
export function scrubBy(frames) {
  if (current && !current.past) tell("This loop keeps no past to go back in. Opt in with Builder::keep_past.");
  else if (current && (current.paused || wish || frames < 0)) scrubTo((wish?.frame ?? current.frame) + frames);
}

/** @param {number} seconds at the frame rate; back if negative */
export function scrubBySeconds(seconds) {
  scrubBy(seconds * Math.max(1, Math.round(current?.rate_hz ?? 1)));
}

/**
 * Pauses the loop if it runs.
 * @param {number} wanted the nearest kept frame stands in for one that is not kept
 */
export function scrubTo(wanted) {
  if (!current?.past || !canScrub()) return;
  const frame = within(current.past, wanted);
  if (frame === (wish?.frame ?? (current.paused ? current.frame : null))) return;
  clearTimeout(restTimer);
  if (wish && !wish.isSent) wish.frame = frame;
  else grant((wish = { frame, isSent: false }), current.name);
  showScrubber(current);
}

/**
 * @param {{first: number, last: number}} past
 * @param {number} frame
 */
const within = ({ first, last }, frame) => Math.min(last, Math.max(first, frame));

/**
 * It keeps its turn until it is done, so that a resume that was pressed later goes on from this frame.
 * @param {{frame: number, isSent: boolean}} own
 * @param {string} name the loop's
 */
async function grant(own, name) {
  tell("");
  const job = async () => {
    const paused = current?.paused && !isCommanding() ? current : await perform(name, "pause");
    own.isSent = true;
    // The oldest frames go while a loop runs.
    await perform(name, "rewind", { frame: paused.past ? within(paused.past, own.frame) : own.frame });
    if (wish === own) restTimer = setTimeout(compare, REST_MS);
  };
  await inTurn("rewind", job).catch((error) => report(name, "rewind", error));
  if (wish === own) wish = null;
  if (current) showScrubber(current);
}

async function compare() {
  if (!current?.paused || !current.has_state || !canScrub() || isScrubbing() || isCommanding()) return;
  const { name, frame } = current;
  comparisons += 1;
  const job = async () => {
    const answer = await perform(name, "rewind", { frame, compare: true });
    if (answer.changes) onChanges(answer, answer.changes);
  };
  await inTurn("rewind", job).catch((error) => report(name, "rewind", error));
  comparisons -= 1;
}

/** @param {Status} status */
export function showScrubber(status) {
  noteBranch(current, status);
  current = status;
  const { past } = status;
  const future = status.mode === "ended" ? 0 : futureOf(status);
  byId("scrubber").hidden = !past;
  byId("rewound").hidden = byId("rewound-badge").hidden = !future;
  write("resume", future ? "Resume from here" : "Resume");
  byId("resume").classList.toggle("roomy", past !== undefined);
  if (!past) return;

  const frame = wish?.frame ?? status.frame;
  if (!isHeld) Object.assign(slider, { min: past.first, max: past.last, value: frame });
  slider.disabled = status.mode === "ended";
  slider.ariaValueText = `frame ${count(frame)}`;
  slider.style.setProperty("--reached", String(past.last > past.first ? (frame - past.first) / (past.last - past.first) : 1));
  const branch = status.branch ? ` · branch ${count(status.branch)}` : "";
  write("past-range", `Frames ${count(past.first)} to ${count(past.last)} are kept${branch}`);
  enable("frame-back", canScrub() && frame > past.first);
  enable("frame-forward", canScrub() && frame < past.last);
  for (const id of ["to-latest", "compare"]) enable(id, canScrub());
  const going = "Resume, Step, Advance or a new setting goes on from here";
  write("rewound-text", `Rewound to frame ${count(status.frame)}. ${going}, and drops the ${plural(future, "later frame")} for good.`);
}

/**
 * Whoever made the loop go on, every window that saw it rewound says what that cost.
 * @param {Status | null} before
 * @param {Status} after
 */
function noteBranch(before, after) {
  if (!before || !futureOf(before) || (after.branch ?? 0) <= (before.branch ?? 0)) return;
  const dropped = `dropped ${plural(futureOf(before), "later frame")}`;
  tell(`The loop went on from frame ${count(before.frame)} as branch ${count(after.branch ?? 0)}, and ${dropped}.`);
}
