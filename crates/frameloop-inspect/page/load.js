// What a loop's steps cost, and so how much of each real second a rate or a speed asks for.

/** @import { Frame, Status, System } from "./types.js" */
import { STAGES, costOf, count, duration, quoted, sum } from "./format.js";

/** @type {Record<string, number>} */
const SECONDS = { ns: 1e-9, us: 1e-6, µs: 1e-6, ms: 1e-3, s: 1 };

/** The highest rate that a loop takes. */
const MAX_HZ = 1e6;

/** Roughly what the actors spend on a frame that has no systems. */
const EMPTY_FRAME_NS = 2000;

/**
 * The mean cost of a step in nanoseconds, by schedule.
 * @type {Map<string, number>}
 */
let stepCosts = new Map();

/** The mean cost of a frame outside Fixed, in nanoseconds. */
let frameNs = 0;

/**
 * @param {Status} status
 * @param {System[]} systems
 * @param {Frame[]} frames
 */
export function learnCosts(status, systems, frames) {
  frameNs = sum(frames.map((frame) => costOf(frame) - frame.stages_ns[STAGES.indexOf("Fixed")])) / (frames.length || 1);
  stepCosts = new Map();
  status.schedules.forEach(({ name }, index) => {
    const own = systems.flatMap((system, position) => (system.schedule === name ? position : []));
    const steps = sum(frames.map((frame) => frame.steps[index]));
    const cost = sum(frames.map((frame) => sum(own.map((position) => frame.systems_ns[position]))));
    if (steps) stepCosts.set(name, cost / steps);
  });
}

/**
 * How many seconds of work the schedules ask for in each real second, and which asks for the most.
 * @param {Pick<Status, "schedules" | "speed">} settings
 */
export function demand({ schedules, speed }) {
  const shares = schedules.map((schedule) => {
    const stepNs = stepCosts.get(schedule.name) ?? 0;
    return { schedule, stepNs, load: schedule.enabled ? (stepNs * schedule.rate_hz * speed) / 1e9 : 0 };
  });
  return { load: sum(shares.map(({ load }) => load)), heaviest: shares.sort((a, b) => b.load - a.load).at(0) };
}

/** @param {Pick<Status, "schedules" | "speed">} settings */
export function describeDemand(settings) {
  const { load, heaviest } = demand(settings);
  if (!heaviest) return "";
  const { schedule, stepNs } = heaviest;
  const pace = `${count(schedule.rate_hz)} Hz${settings.speed === 1 ? "" : ` and speed ${count(settings.speed)}`}`;
  const step = `A step of ${quoted(schedule.name)} takes ${duration(stepNs)}`;
  return `${step}, so at ${pace} the loop needs ${duration(load * 1e9)} for each second.`;
}

/**
 * A warning, if the loop could not keep up after this change and it makes things worse.
 * @param {Status} status
 * @param {{speed?: number, schedule?: string, rate_hz?: number}} change
 */
export function forecast(status, { speed = status.speed, schedule, rate_hz = NaN }) {
  const schedules = status.schedules.map((each) => (each.name === schedule ? { ...each, rate_hz } : each));
  const isTooMuch = demand({ schedules, speed }).load > Math.max(1, demand(status).load);
  const outcome = "It would fall behind, and take commands only between very long frames.";
  return isTooMuch && `${describeDemand({ schedules, speed })} ${outcome}`;
}

/**
 * A warning, if the loop could not run this many frames and it runs fewer now.
 * @param {Status} status
 * @param {number} rate_hz
 */
export function forecastFrames(status, rate_hz) {
  const cost = frameNs + EMPTY_FRAME_NS;
  const load = (cost * rate_hz) / 1e9 + demand(status).load;
  const need = `at ${count(rate_hz)} Hz the loop needs ${duration(load * 1e9)} for each second`;
  const outcome = "It would run fewer frames than that, and take up a whole core.";
  return load > 1 && rate_hz > status.rate_hz && `A frame takes about ${duration(cost)} beside its steps, so ${need}. ${outcome}`;
}

/**
 * Roughly what the server will make of a rate; or `NaN`, which warns of nothing and leaves the verdict to it.
 * @param {string} text
 */
export function hertzOf(text) {
  const [, above, below = "1", unit = ""] = /^([\d.]+)(?:\/([\d.]+))?(\D*)$/.exec(text.replace(/\s/g, "")) ?? [];
  const [number, word] = [Number(above) / Number(below), unit.toLowerCase()];
  const hz = ["", "hz", "fps"].includes(word) ? number : word === "khz" ? number * 1e3 : 1 / (number * SECONDS[word]);
  return Math.round(hz) <= MAX_HZ ? hz : NaN;
}
