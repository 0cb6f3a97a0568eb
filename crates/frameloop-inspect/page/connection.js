// Whether what the page shows is current.

import { Refusal, explain } from "./api.js";
import { notify, write } from "./dom.js";

/** @type {Map<string, unknown>} */
const failures = new Map();
/** @type {Date | null} */
let lastHeard = null;
let onChange = () => {};

export const isStale = () => failures.size > 0;

/** @param {() => void} listener */
export function onStaleness(listener) {
  onChange = listener;
}

/**
 * Takes the result of a poll. The page is stale while the latest of any kind has failed.
 * @param {"list" | "loop"} poll
 * @param {unknown} [failure]
 */
export function polled(poll, failure) {
  const wasStale = isStale();
  if (failure) failures.set(poll, failure);
  else failures.delete(poll);
  const [cause] = failures.values();
  const isLocked = cause instanceof Refusal && cause.status === 401;
  // This node answers, but the one with the loop does not.
  const isAway = cause instanceof Refusal && cause.isOwn && cause.status >= 500;
  if (!cause) lastHeard = new Date();
  write("connection", cause ? (isLocked ? "locked" : isAway ? "out of reach" : "offline") : "live", `badge ${cause ? "bad" : "good"}`);
  const age = lastHeard ? ` All of this is stale: it is from ${lastHeard.toLocaleTimeString()}.` : "";
  notify("offline", cause && !isLocked ? `${isAway ? "Out of reach" : "No connection"}: ${explain(cause)}.${age} Trying again.` : "");
  document.body.classList.toggle("stale", isStale());
  if (wasStale !== isStale()) onChange();
}
