// Polls one loop, and pieces its recent frames together.

/** @import { Frame, Status, System, Update, Waiting } from "./types.js" */
import { getJson, loopPath, repeat, sleep } from "./api.js";

/** As many as the loop's profile holds. */
export const FRAMES_KEPT = 240;

/** Live to the eye, and the profile leaves no gap up to about 2,000 Hz. */
const REST_MS = 100;

/** A loop that has ended is still asked for, since a room's next match often takes the same name. */
const RETRY_MS = 900;

/** @typedef {{status: Status, systems: System[], frames: Frame[], waiting: Waiting[], askedAt: number}} Sight */

/**
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {(sight: Sight) => void} onSight
 * @param {(error: unknown) => void} onError
 */
export function watchLoop(name, signal, onSight, onError) {
  /** @type {Pick<Update, "watch" | "systems" | "frames">} */
  let known = { watch: null, systems: [], frames: [] };
  let branch = 0;
  repeat(REST_MS, signal, async () => {
    const askedAt = performance.now();
    const path = loopPath(name, "frames", { watch: known.watch, after: known.frames.at(-1)?.frame });
    /** @type {Update | void} */
    const update = await getJson(path, signal).catch((error) => void (signal.aborted || onError(error)));
    if (signal.aborted) return;
    if (update && (update.status.branch ?? 0) !== branch) {
      // Some of the known frames are dropped, and their numbers are used again.
      [branch, known] = [update.status.branch ?? 0, { ...known, frames: [] }];
      return;
    }
    if (update) {
      const { status, watch, systems, waiting = [] } = update;
      // A host remembers only the status of a loop that has failed, so the costs that were seen stay up.
      if (watch !== null) known = { watch, systems, frames: join(watch === known.watch ? known.frames : [], update) };
      const isOld = status.frame - (known.frames.at(-1)?.frame ?? 0) > FRAMES_KEPT;
      onSight({ status, systems: known.systems, frames: isOld ? [] : known.frames, waiting, askedAt });
    }
    if (!update || update.status.mode === "ended") await sleep(RETRY_MS);
  });
}

/**
 * @param {Frame[]} earlier
 * @param {Update} update
 */
function join(earlier, update) {
  let frames = [...earlier];
  for (const frame of update.frames) {
    // Frames from an earlier watch would hide the gap between then and now.
    if (frame.frame !== (frames.at(-1)?.frame ?? 0) + 1) frames = [];
    frames.push(frame);
  }
  return frames.slice(-FRAMES_KEPT);
}
