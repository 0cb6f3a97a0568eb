// Notices a loop that has more steps than it can take, and works out how to undo that.

/** @import { Frame, Status, System } from "./types.js" */
import { budgetOf, costOf, count, quoted } from "./format.js";
import { demand, describeDemand } from "./load.js";

/** As the server's condition `late`. */
const LATE_NS = 100e6;

/** Without known costs, a frame must be this overdue to count as overloaded. */
const VERY_LATE_NS = 1e9;

/** A loop that shares its thread is in its own systems only some of the time, so a sighting holds for this long. */
const SIGHTING_MS = 3000;

/** A locked-up loop invites a reload, which must not lose the way back. */
const COPING_KEY = `frameloop-coping ${location.pathname}`;

/** @typedef {{name: string, speed: number, rates: [name: string, rate: string, hz: number][]}} Settings */
/** @typedef {{label: string, command: string, body: object}} Remedy */

/** The schedule in whose steps the loop was last found, well into a frame. */
let sighting = { loop: "", schedule: "", at: -Infinity };
/** The settings in the last update, and the frame at which they were first seen. */
let seen = { settings: "", frame: 0 };

/**
 * @param {Status} status
 * @param {System[]} systems
 * @param {Frame | undefined} last the latest frame
 * @returns {{cause: string, remedies: Remedy[]} | null}
 */
export function findOverload(status, systems, last) {
  const { health, name } = status;
  const schedule = systems.find((system) => system.name === health.system)?.schedule;
  if (schedule != null && health.overdue_ns >= VERY_LATE_NS && health.busy_ns < health.overdue_ns / 4) {
    sighting = { loop: name, schedule, at: performance.now() };
  }
  const { load, heaviest } = demand(status);
  const isLate = health.overdue_ns >= LATE_NS;
  rememberIfCoping(status, load < 1 && !isLate);
  if (status.paused || status.mode === "ended" || health.condition === "stuck") return null;
  if (heaviest && load >= 1 && (isLate || (last && costOf(last) > budgetOf(status)))) {
    return { cause: describeDemand(status), remedies: remedies(status, heaviest.schedule) };
  }
  const isFresh = sighting.loop === name && performance.now() - sighting.at < SIGHTING_MS;
  const found = isFresh && status.schedules.find((each) => each.name === sighting.schedule);
  if (!found || health.overdue_ns < VERY_LATE_NS) return null;
  const steps = `${count(found.rate_hz * status.speed)} steps for each second`;
  return { cause: `It is working through ${quoted(found.name)}, which asks for ${steps}.`, remedies: remedies(status, found) };
}

/**
 * @param {Status} status
 * @param {boolean} isCoping
 */
function rememberIfCoping({ name, speed, schedules, frame }, isCoping) {
  const settings = JSON.stringify({ name, speed, rates: schedules.map((each) => [each.name, each.rate, each.rate_hz]) });
  // A change has proved itself once a whole frame has run with it.
  const isProven = settings === seen.settings ? frame > seen.frame + 1 : copingSettings(name) === null;
  if (settings !== seen.settings) seen = { settings, frame };
  if (isCoping && isProven && sessionStorage.getItem(COPING_KEY) !== settings) sessionStorage.setItem(COPING_KEY, settings);
}

/** @param {string} name */
function copingSettings(name) {
  /** @type {Settings | null} */
  const settings = JSON.parse(sessionStorage.getItem(COPING_KEY) ?? "null");
  return settings?.name === name ? settings : null;
}

/**
 * Back to the last settings with which the loop kept up. If none are known, to normal speed or a step in each frame.
 * @param {Status} status
 * @param {Status["schedules"][number]} heaviest
 */
function remedies(status, heaviest) {
  /** @type {(speed: number) => Remedy} */
  const toSpeed = (speed) => ({ label: `the speed to ${speed}`, command: "speed", body: { speed } });
  /** @type {(schedule: string, rate: string) => Remedy} */
  const toRate = (schedule, rate) => ({ label: `${quoted(schedule)} to ${rate}`, command: "rate", body: { schedule, rate } });
  const before = copingSettings(status.name);
  const undo = (before?.rates ?? [])
    .filter(([name, , hz]) => status.schedules.some((now) => now.name === name && now.rate_hz > hz))
    .map(([name, rate]) => toRate(name, rate));
  if (before && before.speed < status.speed) undo.push(toSpeed(before.speed));
  if (undo.length) return undo;
  if (status.speed > 1) return [toSpeed(1)];
  return heaviest.rate_hz > status.rate_hz ? [toRate(heaviest.name, status.rate)] : [];
}
