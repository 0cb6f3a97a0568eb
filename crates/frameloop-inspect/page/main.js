// Follows the loop that the URL's fragment names, and hands its updates to the panels.

/** @import { Frame, Status, System, Update } from "./types.js" */
import { Refusal, explain, keepToken, repeat, stream } from "./api.js";
import { resetControls, showControls, startControls } from "./controls.js";
import { showCosts, showStatus } from "./detail.js";
import { byId, notify, write } from "./dom.js";
import { startKeys } from "./keys.js";
import { drawRows, linkTo, selected, startList } from "./list.js";
import { watchState } from "./state.js";
import { FRAMES_KEPT, showTimeline } from "./timeline.js";

const RETRY_MS = 1000;

const controls = byId("controls", HTMLFieldSetElement);
let watching = new AbortController();
/** @type {Status | null} */
let status = null;
/** @type {Frame[]} */
let frames = [];
/** @type {System[]} */
let systems = [];

/**
 * @param {string} title
 * @param {string} text
 */
function showEmpty(title, text) {
  write("empty-title", title);
  write("empty-text", text);
  byId("empty").hidden = false;
  byId("detail").hidden = true;
}

/** @param {Status} next */
function setStatus(next) {
  status = next;
  showStatus(next);
  showControls(next);
}

/**
 * @param {Update} update
 * @param {boolean} isFirst whether it opens a stream, which may be another loop's of the same name
 */
function onUpdate(update, isFirst) {
  // A host remembers only the status of a loop that has failed, so the costs that were seen stay up.
  const isRemembered = update.status.mode === "ended" && !update.systems.length;
  if (isFirst && !isRemembered) [frames, systems] = [[], update.systems];
  for (const frame of update.frames) {
    // Frames from an earlier watch would hide the gap between then and now.
    if (frame.frame !== (frames.at(-1)?.frame ?? 0) + 1) frames = [];
    frames.push(frame);
  }
  const isStale = Math.abs(update.status.frame - (frames.at(-1)?.frame ?? 0)) > FRAMES_KEPT;
  frames = isStale ? [] : frames.slice(-FRAMES_KEPT);
  byId("empty").hidden = true;
  byId("detail").hidden = false;
  controls.disabled = update.status.mode === "ended";
  notify("stream-note", controls.disabled ? "This loop has ended. This is how it stood." : "");
  setStatus(update.status);
  showCosts(update.status, systems, frames);
  showTimeline(update.status, frames);
}

/** @param {unknown} error */
function onStreamError(error) {
  controls.disabled = true;
  const code = error instanceof Refusal ? error.status : 0;
  if (!status) {
    if (code && code !== 401) showEmpty(code === 404 ? "No such loop" : "Cannot watch this loop", explain(error));
  } else if (code === 404) {
    notify("stream-note", "This loop has ended. This is how it was last seen.");
    setStatus({ ...status, mode: "ended", health: { condition: "ok", message: "" } });
  } else {
    notify("stream-note", code ? `Not live: ${explain(error)}.` : "");
  }
}

/** A hidden tab watches nothing, which frees its stream and stops the profiling. */
function watch() {
  watching.abort();
  watching = new AbortController();
  const [{ signal }, name] = [watching, selected()];
  if (name !== status?.name) {
    [status, frames, systems] = [null, [], []];
    controls.disabled = true;
    resetControls();
  }
  drawRows();
  if (name === null || document.hidden) return;
  watchState(() => status, signal);
  // It goes on after an end too, since a room's next match often takes the same name.
  repeat(RETRY_MS, signal, async () => {
    if (byId("login", HTMLDialogElement).open) return;
    await stream(name, signal, onUpdate).catch((error) => signal.aborted || onStreamError(error));
  });
}

/** A fragment never reaches a server. The token leaves it at once, so that a copied link does not carry it. */
function followFragment() {
  const token = /[#&]token=([^&]*)/.exec(location.hash)?.[1];
  if (token !== undefined) {
    // In a token, a plus is a plus.
    keepToken(new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token") ?? "");
    byId("login", HTMLDialogElement).close();
    const name = selected();
    history.replaceState(null, "", name === null ? "#" : linkTo(name));
  }
  watch();
}

addEventListener("hashchange", followFragment);
document.addEventListener("visibilitychange", watch);
followFragment();
startControls(setStatus);
startKeys();
startList((page) => {
  if (selected() !== null) return;
  if (page.loops.length) location.replace(linkTo(page.loops[0].name));
  else if (!page.counts.all) showEmpty("No loops yet", "A loop appears here as soon as it is spawned on the host.");
});
