// Follows the loop that the URL's fragment names, and hands what is seen of it to the panels.

/** @import { Status } from "./types.js" */
/** @import { Sight } from "./watch.js" */
import { Refusal, explain, keepToken, tokenIn } from "./api.js";
import { commandLoop, showWaiting, startCommands } from "./commands.js";
import { onStaleness, polled } from "./connection.js";
import { resetControls, showControls, startControls } from "./controls.js";
import { showCosts } from "./costs.js";
import { endingOf, showStatus } from "./detail.js";
import { byId, notify, write } from "./dom.js";
import { showDownload } from "./download.js";
import { keepChanges, showFrame, watchFrame } from "./frame.js";
import { startKeys } from "./keys.js";
import { linkTo, selected, showSelection, showsCluster, startList } from "./list.js";
import { learnCosts } from "./load.js";
import { showMove, startNodes } from "./nodes.js";
import { isScrubbing, resetScrubber, scrubTo, showScrubber, startScrubber } from "./scrubber.js";
import { watchSeats } from "./seats.js";
import { watchState } from "./state.js";
import { watchStopped } from "./stopped.js";
import { showPlayhead, showTimeline, startTimeline } from "./timeline.js";
import { showTrouble, watchTrouble } from "./trouble.js";
import { watchLoop } from "./watch.js";

let watching = new AbortController();
/** @type {Status | null} */
let status = null;
/** When a command last answered. A poll that was sent before then may hold an older status. */
let answeredAt = 0;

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
  showScrubber(next);
  showPlayhead(next);
  showFrame(next);
  showDownload(next);
  showMove(next);
}

/** @param {Sight} sight */
function onSight({ status: seen, systems, frames, waiting, askedAt }) {
  // A poll may catch the loop at a frame that a scrub, or any window's comparison, only passes through.
  const isOnItsWay = isScrubbing() || waiting.some(({ command }) => command.startsWith("compare "));
  const isSameStop = seen.paused && seen.branch === status?.branch;
  const place = status?.paused && isOnItsWay && isSameStop ? { frame: status.frame, elapsed_ns: status.elapsed_ns, past: status.past } : {};
  const next = status && askedAt < answeredAt ? status : { ...seen, ...place };
  byId("empty").hidden = true;
  byId("detail").hidden = false;
  polled("loop");
  notify("ended", endingOf(next));
  setStatus(next);
  learnCosts(next, systems, frames);
  showTrouble(next, systems, frames);
  showWaiting(waiting);
  showCosts(next, systems, frames);
  showTimeline(next, frames);
}

/** @param {unknown} error */
function onWatchError(error) {
  const isGone = error instanceof Refusal && error.status === 404;
  polled("loop", isGone ? undefined : error);
  showWaiting([]);
  if (!status) {
    if (isGone) showEmpty("No such loop", explain(error));
    else showEmpty("Cannot watch this loop", explain(error));
  } else if (isGone) {
    notify("ended", "This loop has ended. This is how it was last seen.");
    const ended = { ...status, mode: "ended", health: { ...status.health, condition: "ok" } };
    setStatus(ended);
    showTrouble(ended, [], []);
  }
}

/** @param {AbortSignal} signal */
function showCluster(signal) {
  byId("empty").hidden = byId("detail").hidden = true;
  document.title = "Cluster · frameloop";
  polled("loop");
  watchStopped(signal);
}

/** A hidden tab watches nothing, which stops the profiling. */
function watch() {
  watching.abort();
  watching = new AbortController();
  const [{ signal }, name] = [watching, selected()];
  if (name !== status?.name) {
    status = null;
    if (name !== null) showEmpty(name, "Waiting for the server.");
    commandLoop(name);
    resetControls();
    resetScrubber();
  }
  showSelection();
  byId("to-cluster").ariaCurrent = String(showsCluster());
  byId("cluster").hidden = !showsCluster();
  if (showsCluster()) showCluster(signal);
  if (name === null || document.hidden) return;
  watchLoop(name, signal, onSight, onWatchError);
  watchState(() => status, signal);
  watchFrame(() => status, signal);
  watchSeats(() => status, signal);
  watchTrouble(signal);
}

/** A fragment never reaches a server. The token leaves it at once, so that a copied link does not carry it. */
function followFragment() {
  const token = tokenIn(location.hash);
  if (token !== null) {
    keepToken(token);
    byId("login", HTMLDialogElement).close();
    const name = selected();
    history.replaceState(null, "", name !== null ? linkTo(name) : showsCluster() ? "#cluster" : "#");
  }
  watch();
}

addEventListener("hashchange", followFragment);
document.addEventListener("visibilitychange", watch);
followFragment();
onStaleness(() => status && setStatus(status));
startCommands((answer) => {
  answeredAt = performance.now();
  setStatus(answer);
});
startControls();
startScrubber(keepChanges);
startTimeline(scrubTo);
startKeys();
startList((page) => {
  if (page.has_nodes) startNodes();
  else if (showsCluster()) location.replace("#");
  if (selected() !== null || showsCluster()) return;
  if (page.loops.length) location.replace(linkTo(page.loops[0].name));
  else if (page.has_nodes) location.replace("#cluster");
  else if (!page.counts.all) showEmpty("No loops yet", "A loop appears here as soon as it is spawned on the host.");
});
