// The buttons and fields that command the selected loop.

/** @import { Status } from "./types.js" */
import { interrupt, send, tell } from "./commands.js";
import { isStale } from "./connection.js";
import { byId, children, enable, onPress, write } from "./dom.js";
import { count } from "./format.js";
import { forecast, forecastFrames, hertzOf } from "./load.js";
import { isScrubbing } from "./scrubber.js";

/** The speed keys go between these, and from the slowest to 0. The field takes any speed that the loop does. */
const [SLOWEST, FASTEST] = [1 / 64, 10_000];

const delta = byId("delta", HTMLInputElement);
const rate = byId("rate", HTMLInputElement);
const speed = byId("speed", HTMLInputElement);
const target = byId("rate-target", HTMLSelectElement);

/** Fields that hold unsent typing, which an update must not overwrite. */
const edited = new Set();
/** @type {Status | null} */
let current = null;
/**
 * What the last commands that are not answered yet ask for. The next key counts from there.
 * @type {{paused?: {value: boolean}, speed?: {value: number}}}
 */
let asked = {};
/** What "Set it anyway" does. */
let goAhead = () => {};

const isLive = () => current !== null && current.mode !== "ended" && !isStale();
const willBePaused = () => asked.paused?.value ?? current?.paused ?? false;
const chosenSchedule = () => current?.schedules[target.selectedIndex - 1];

export function startControls() {
  onPress("pause", () => setPaused(true));
  for (const id of ["resume", "go-on"]) onPress(id, () => setPaused(false));
  onPress("step", () => send("advance", { frames: 1 }));
  onPress("interrupt", () => interrupt(current?.advancing_to_ns != null || isScrubbing()));
  onSubmit("advance-form", () => send("advance", { delta: delta.value }));
  onSubmit("rate-form", submitRate);
  onSubmit("speed-form", submitSpeed);
  onPress("set-anyway", () => goAhead());
  onPress("keep-setting", discardEdits);
  for (const field of [rate, speed]) field.addEventListener("input", () => edited.add(field));
  target.addEventListener("change", redraw);
}

/**
 * @param {string} id
 * @param {() => void} action
 */
function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    if (isLive()) action();
  });
}

/** @param {string} [accepted] the setting that the user has been warned of */
function submitRate(accepted) {
  const schedule = chosenSchedule()?.name;
  const rate_hz = hertzOf(rate.value);
  const warning = current && (schedule === undefined ? forecastFrames(current, rate_hz) : forecast(current, { schedule, rate_hz }));
  const setting = JSON.stringify([schedule, rate.value]);
  if (isHeldBack(setting !== accepted && warning, () => submitRate(setting))) return;
  sendField(rate, send("rate", { rate: rate.value, schedule }));
}

/** @param {string} [accepted] the setting that the user has been warned of */
function submitSpeed(accepted) {
  const text = speed.value.trim();
  // `Number` alone would read 0x10 as 16.
  if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) || !Number.isFinite(Number(text))) {
    byId("warning").hidden = true;
    return tell(`The speed must be a number from 0 to ${count(FASTEST)}.`, "refusal");
  }
  const value = Number(text);
  const warning = current && value <= FASTEST && forecast(current, { speed: value });
  if (isHeldBack(text !== accepted && warning, () => submitSpeed(text))) return;
  sendField(speed, setSpeed(value));
}

/**
 * A loop takes no command in the middle of a frame, so a setting that makes frames very long is slow to take back.
 * @param {string | false | null} warning
 * @param {() => void} insist sends what is in the field by then, which may need a warning of its own
 */
function isHeldBack(warning, insist) {
  goAhead = insist;
  byId("warning").hidden = !warning;
  if (!warning) return false;
  tell("");
  write("warning-text", warning);
  return true;
}

/**
 * @param {HTMLInputElement} field
 * @param {Promise<boolean>} sending its value
 */
async function sendField(field, sending) {
  const text = field.value;
  if ((await sending) && field.value === text) edited.delete(field);
  redraw();
}

/** @param {boolean} value */
async function setPaused(value) {
  const wish = (asked.paused = { value });
  redraw();
  await send(value ? "pause" : "resume");
  if (asked.paused === wish) delete asked.paused;
  redraw();
}

/** @param {number} value */
async function setSpeed(value) {
  const wish = (asked.speed = { value });
  const hasActed = await send("speed", { speed: value });
  if (asked.speed === wish) delete asked.speed;
  return hasActed;
}

export function togglePause() {
  if (isLive()) setPaused(!willBePaused());
}

/** @param {"slower" | "faster" | "normal"} way */
export function changeSpeed(way) {
  if (!current || !isLive()) return;
  const from = asked.speed?.value ?? current.speed;
  const slower = from / 2 < SLOWEST ? 0 : from / 2;
  const to = { slower, faster: Math.min(FASTEST, Math.max(SLOWEST, from * 2)), normal: 1 }[way];
  if (to === from && to === 0) return tell("The speed is 0 already. ] raises it, and 1 makes it normal.");
  if (to === from && to === FASTEST) return tell(`The speed is ${count(FASTEST)} already, which is the highest.`);
  edited.delete(speed);
  setSpeed(to);
}

export function discardEdits() {
  edited.clear();
  byId("warning").hidden = true;
  redraw();
}

export function resetControls() {
  [current, asked, target.selectedIndex] = [null, {}, 0];
  discardEdits();
}

function redraw() {
  if (current) showControls(current);
}

/** @param {Status} status */
export function showControls(status) {
  current = status;
  // A command that is still waiting leaves its button on, and lets the opposite one follow it.
  const [mayBePaused, mayRun] = [status.paused || willBePaused(), !status.paused || !willBePaused()];
  const mayStep = willBePaused() && status.mode !== "gated";
  const usable = { pause: mayRun, resume: mayBePaused, "go-on": true, step: mayStep, advance: mayStep };
  for (const [id, on] of Object.entries({ ...usable, "set-rate": true, "set-speed": true })) enable(id, on && isLive());
  // It is worth trying even while the page hears nothing.
  enable("interrupt", mayBePaused && status.mode !== "ended");
  const names = ["frames", ...status.schedules.map((schedule) => schedule.name)];
  children(target, names.length, "option").forEach((option, index) => write(option, names[index]));
  fill(rate, (chosenSchedule() ?? status).rate);
  fill(speed, String(status.speed));
}

/**
 * @param {HTMLInputElement} field
 * @param {string} value
 */
function fill(field, value) {
  if (!edited.has(field) && field.value !== value) field.value = value;
}
