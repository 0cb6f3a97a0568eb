// The banner of a loop that makes no progress, or too little: what the cause is, and what can be done.

/** @import { Frame, Page, Status, System } from "./types.js" */
/** @import { Remedy } from "./overload.js" */
import { getJson, repeat } from "./api.js";
import { send } from "./commands.js";
import { byId, enable, onPress, write } from "./dom.js";
import { duration, quoted } from "./format.js";
import { linkTo } from "./list.js";
import { findOverload } from "./overload.js";

const REST_MS = 1000;

/** @type {Remedy[]} */
let remedies = [];
/**
 * A stuck loop, which may be what blocks this one's thread.
 * @type {Status | undefined}
 */
let suspect;
/** Only a loop of the same node can. @type {string | undefined} */
let node;
let [isStalled, isUndoing] = [false, false];

onPress("undo", async () => {
  isUndoing = true;
  enable("undo", false);
  await Promise.all(remedies.map(({ command, body }) => send(command, body)));
  isUndoing = false;
});

/** @param {AbortSignal} signal */
export function watchTrouble(signal) {
  [suspect, isStalled] = [undefined, false];
  repeat(REST_MS, signal, async () => {
    /** @type {Page | null} */
    const worst = isStalled ? await getJson("api/loops?only=unhealthy&limit=16", signal).catch(() => null) : null;
    suspect = worst?.loops.find((loop) => loop.health.condition === "stuck" && loop.node === node);
  });
}

/**
 * @param {Status} status
 * @param {System[]} systems
 * @param {Frame[]} frames
 */
export function showTrouble(status, systems, frames) {
  const { condition, message, overdue_ns } = status.health;
  const overload = findOverload(status, systems, frames.at(-1));
  [remedies, isStalled] = [overload?.remedies ?? [], condition === "stalled" && !overload];
  node = status.node;
  const neighbour = isStalled ? suspect : undefined;
  let text = "";
  if (overload) text = `Overloaded. ${overload.cause} A command acts when the frame under way ends.`;
  else if (condition === "stuck") text = `No progress: the loop is ${message}.`;
  else if (isStalled) {
    const cause = neighbour
      ? `${quoted(neighbour.name)} is stuck ${neighbour.health.message}, and may be blocking its thread.`
      : "Something else keeps its thread busy, or it is catching up.";
    text = `Stalled: its frame is ${duration(overdue_ns)} overdue. ${cause}`;
  }
  byId("trouble").hidden = !text;
  write("trouble-text", text);
  byId("undo").hidden = !remedies.length;
  write("undo", `Set ${remedies.map(({ label }) => label).join(" and ")}`);
  enable("undo", !isUndoing);
  byId("suspect").hidden = !neighbour;
  if (neighbour) byId("suspect").setAttribute("href", linkTo(neighbour.name));
}
