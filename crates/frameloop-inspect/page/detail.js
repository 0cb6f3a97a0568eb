// The selected loop's title, notices, figures and tables.

/** @import { Status } from "./types.js" */
import { isStale } from "./connection.js";
import { byId, fillTable, notify, write } from "./dom.js";
import { clock, count, duration, spaced, tone } from "./format.js";

const GATED =
  "Gated: no frame can start, not even in an advance, until its gate opens. In a cluster, its node has not been able " +
  "to renew its lease. Other commands still act.";

const ENDINGS = {
  here: "This loop has ended. This is how it stood.",
  handed_over: "This loop was handed over, and its match goes on elsewhere. This is how it stood.",
  abandoned: "This loop was abandoned, and its match goes on elsewhere from an earlier point. This is how it stood.",
};

/** @param {Status} status */
export const endingOf = ({ mode, left }) => (mode === "ended" ? ENDINGS[left ?? "here"] : "");

/** @param {Status} status */
function showSaves({ saved_frame, save_error }) {
  byId("saves").hidden = saved_frame === undefined && !save_error;
  write("saved", saved_frame === undefined ? "none" : count(saved_frame), save_error ? "bad" : "");
  write("saved-note", save_error ? "the latest save failed" : "the latest save");
  notify("unsaved", save_error ? `Not saved: ${save_error}` : "");
}

/** @param {Status} status */
export function showStatus(status) {
  const { health, fault, mode } = status;
  const isTroubled = health.condition === "stuck" || health.condition === "stalled";
  document.title = `${isStale() ? "(stale) " : ""}${status.name} · frameloop`;
  write("name", status.name);
  byId("name").title = status.name;
  if (isStale()) write("mode", "stale", "badge warn");
  else write("mode", spaced(mode), `badge ${isTroubled ? "" : tone(mode)}`);
  write("condition", health.condition, `badge ${tone(health.condition)}`);
  byId("condition").hidden = health.condition === "ok" || health.condition === mode;
  notify("node", status.node ? `on ${status.node}` : "");
  const advancing = status.advancing_to_ns === null ? "" : `advancing to ${clock(status.advancing_to_ns)}`;
  const activity = advancing || (status.present ? `${count(status.present)} present` : "");
  write("activity", isStale() ? `${spaced(mode)} when last seen` : activity);
  notify("gated", mode === "gated" && !isStale() ? GATED : "");
  const which = status.faults > 1 ? `Latest of ${count(status.faults)} faults` : "Fault";
  notify("fault", fault ? `${which}: ${fault.message}` : "");

  write("frame", count(status.frame));
  write("frame-note", `at ${status.rate}`);
  write("elapsed", clock(status.elapsed_ns));
  write("elapsed-note", `at speed ${status.speed}`);
  write("dropped", status.dropped_ns ? duration(status.dropped_ns) : "none", status.dropped_ns ? "warn" : "");
  showSaves(status);
  fillTable(
    "schedules",
    status.schedules.map(({ name, rate, enabled, steps }) => [
      [name],
      [enabled ? rate : "off", "number"],
      [count(steps), "number"],
    ]),
  );
  fillTable(
    "ports",
    status.ports.map(({ kind, name, depth, capacity, refused }) => [
      [name],
      [spaced(kind)],
      [`${count(depth)} / ${count(capacity)}`, "number"],
      [count(refused), "number"],
    ]),
  );
}
