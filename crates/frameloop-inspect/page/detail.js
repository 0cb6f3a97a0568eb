// The selected loop's title, notices, figures and tables.

/** @import { Frame, Status, System } from "./types.js" */
import { byId, fillTable, notify, write } from "./dom.js";
import { budgetOf, clock, costOf, count, duration, percent, spaced, sum, tone } from "./format.js";

/** @param {Status} status */
export function showStatus(status) {
  const { health, fault, mode } = status;
  const isTroubled = health.condition === "stuck" || health.condition === "stalled";
  document.title = `${status.name} · frameloop`;
  write("name", status.name);
  write("mode", spaced(mode), `badge ${isTroubled ? "" : tone(mode)}`);
  write("condition", health.condition, `badge ${tone(health.condition)}`);
  byId("condition").hidden = health.condition === "ok";
  const advancing = status.advancing_to_ns === null ? "" : `advancing to ${clock(status.advancing_to_ns)}`;
  write("activity", advancing || (status.present ? `${count(status.present)} present` : ""));
  notify("trouble", isTroubled ? `No progress: the loop is ${health.message}.` : "");
  const which = status.faults > 1 ? `Latest of ${count(status.faults)} faults` : "Fault";
  notify("fault", fault ? `${which}: ${fault.message}` : "");

  write("frame", count(status.frame));
  write("frame-note", `at ${status.rate}`);
  write("elapsed", clock(status.elapsed_ns));
  write("elapsed-note", `at speed ${status.speed}`);
  write("dropped", status.dropped_ns ? duration(status.dropped_ns) : "none", status.dropped_ns ? "warn" : "");
  fillTable(
    "schedules",
    status.schedules.map(({ name, rate, enabled, steps }) => [
      [name],
      [enabled ? rate : "off", "number"],
      [count(steps), "number"],
    ]),
  );
  const inputs = status.inputs.map((input) => ({ ...input, kind: "input", depth: input.waiting }));
  fillTable(
    "ports",
    [...inputs, ...(status.ports ?? [])].map(({ kind, name, depth, capacity, refused }) => [
      [name],
      [kind],
      [`${count(depth)} / ${count(capacity)}`, "number"],
      [count(refused), "number"],
    ]),
  );
}

/**
 * @param {Status} status
 * @param {System[]} systems
 * @param {Frame[]} frames
 */
export function showCosts(status, systems, frames) {
  /** @param {number} ns */
  const measured = (ns) => (frames.length ? duration(ns) : "–");
  const [budget, total] = [budgetOf(status), sum(frames.map(costOf))];
  const mean = total / (frames.length || 1);
  write("cost", measured(mean), mean > budget ? "bad" : "");
  write("cost-note", frames.length ? `${percent(mean / budget)} of ${duration(budget)}` : "no frames yet");

  const lateness = frames.flatMap((frame) => frame.lateness_ns ?? []).sort((a, b) => a - b);
  const median = lateness.at(lateness.length >> 1);
  write("lateness", median === undefined ? "–" : duration(median), (median ?? 0) > budget ? "bad" : "");
  write("lateness-note", lateness.length ? `worst ${duration(Math.max(...lateness))}` : "no deadlines yet");

  const costs = systems.map((_, index) => frames.map((frame) => frame.systems_ns[index]));
  const rows = fillTable(
    "systems",
    systems.map(({ name, stage, schedule }, index) => [
      [name],
      [schedule ?? stage, `stage ${stage}`],
      [measured(sum(costs[index]) / frames.length), "number"],
      [measured(Math.max(...costs[index])), "number"],
      ["", `share ${stage}`],
    ]),
  );
  rows.forEach(([, , , , cell], index) => {
    const share = sum(costs[index]) / (total || 1);
    cell.style.setProperty("--share", `${share * 100}%`);
    cell.title = percent(share);
  });
}
