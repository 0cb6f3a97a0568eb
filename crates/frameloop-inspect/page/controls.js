// The buttons and fields that command the selected loop.

/** @import { Status } from "./types.js" */
import { explain, loopPath, request } from "./api.js";
import { byId, children, notify, write } from "./dom.js";

/** The range of the speed keys. The field takes any speed that the loop does. */
const [SLOWEST, FASTEST] = [1 / 64, 8192];

const delta = byId("delta", HTMLInputElement);
const rate = byId("rate", HTMLInputElement);
const speed = byId("speed", HTMLInputElement);
const target = byId("rate-target", HTMLSelectElement);

/** Fields that hold unsent typing, which an update must not overwrite. */
const edited = new Set();
/** @type {Status | null} */
let current = null;
/** @type {(status: Status) => void} */
let onAnswer = () => {};

/** @param {(status: Status) => void} listener */
export function startControls(listener) {
  onAnswer = listener;
  for (const name of ["pause", "resume", "interrupt"]) byId(name).addEventListener("click", () => send(name));
  byId("step").addEventListener("click", () => send("advance", { frames: 1 }));
  onSubmit("advance-form", () => send("advance", { delta: delta.value }));
  onSubmit("rate-form", () => send("rate", { rate: rate.value, schedule: chosenSchedule()?.name }, rate));
  onSubmit("speed-form", () => {
    // Text that is no number goes as it is, for the server to explain.
    const isNumber = speed.value.trim() !== "" && Number.isFinite(Number(speed.value));
    send("speed", { speed: isNumber ? Number(speed.value) : speed.value }, speed);
  });
  for (const field of [rate, speed]) field.addEventListener("input", () => edited.add(field));
  target.addEventListener("change", discardEdits);
}

/**
 * @param {string} id
 * @param {() => void} action
 */
function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

const chosenSchedule = () => current?.schedules[target.selectedIndex - 1];

/**
 * @param {string} command
 * @param {object} [body]
 * @param {HTMLInputElement} [field] where the value was typed
 */
async function send(command, body = {}, field) {
  if (!current || byId("controls", HTMLFieldSetElement).disabled) return;
  const { name } = current;
  notify("refusal", "");
  try {
    const response = await request(loopPath(name, command), { method: "POST", body: JSON.stringify(body) });
    const status = await response.json();
    edited.delete(field);
    if (current?.name === name) onAnswer(status);
  } catch (error) {
    if (current?.name === name) notify("refusal", `${command}: ${explain(error)}`);
  }
}

export const togglePause = () => send(current?.paused ? "resume" : "pause");

/** @param {(speed: number) => number} change */
export function changeSpeed(change) {
  if (current) send("speed", { speed: Math.min(FASTEST, Math.max(SLOWEST, change(current.speed))) }, speed);
}

export function discardEdits() {
  edited.clear();
  if (current) showControls(current);
}

export function resetControls() {
  current = null;
  edited.clear();
  target.selectedIndex = 0;
  notify("refusal", "");
}

/** @param {Status} status */
export function showControls(status) {
  current = status;
  const isAdvancing = status.advancing_to_ns !== null;
  const canAdvance = status.paused && !isAdvancing;
  const enabled = { pause: !status.paused, resume: status.paused, step: canAdvance, advance: canAdvance };
  for (const [id, on] of Object.entries({ ...enabled, interrupt: isAdvancing })) {
    byId(id, HTMLButtonElement).disabled = !on;
  }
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
