// The cluster's matches that are not running, with the cause of each.

/** @import { Match } from "./types.js" */
import { explain, getJson, loopPath, repeat } from "./api.js";
import { byId, children, enable, fillActionTable, onPress, write } from "./dom.js";
import { count, quoted } from "./format.js";
import { operate } from "./operate.js";

const PAGE_SIZE = 50;
const REST_MS = 1000;

/** A wake time is kept within a second, and the browser's clock may be off by a few. */
const OVERDUE_MS = 10_000;

/** Those that most need an operator come first. */
const SORTS = [
  { state: "failed", title: "Failed", note: "A fault ended these. A revived match goes on from its last checkpoint." },
  { state: "set_aside", title: "Set aside", note: "These have a damaged checkpoint, or kept killing their node." },
  { state: "unpaid", title: "Unpaid", note: "These have finished, and their result has yet to be delivered." },
  { state: "waiting", title: "No node", note: "These should run, and no node has started them." },
  { state: "asleep", title: "Asleep", note: "These wake when they are opened, or at their time." },
];

const buttons = children(byId("sorts"), SORTS.length, "button");

/**
 * Until the operator chooses, it is the first that has any.
 * @type {number | undefined}
 */
let chosen;
/**
 * What each page up to the shown one starts after.
 * @type {string[]}
 */
let trail = [];
/** @type {string | null} */
let next = null;
let polling = new AbortController();

buttons.forEach((button, index) => {
  button.append(`${SORTS[index].title} `, document.createElement("b"));
  button.addEventListener("click", () => {
    chosen = index;
    turnTo([]);
  });
});
onPress("previous-stopped", () => turnTo(trail.slice(0, -1)));
onPress("next-stopped", () => next !== null && turnTo([...trail, next]));

/** @param {AbortSignal} signal */
export function watchStopped(signal) {
  signal.addEventListener("abort", () => polling.abort());
  turnTo(trail);
}

/** @param {string[]} pages */
function turnTo(pages) {
  [trail, next] = [pages, null];
  polling.abort();
  polling = new AbortController();
  const { signal } = polling;
  repeat(REST_MS, signal, () => poll(signal).catch((error) => void (signal.aborted || write("sort-note", `Not known: ${explain(error)}.`))));
}

/** @param {AbortSignal} signal */
async function poll(signal) {
  /** @type {(state: string, after?: string) => Promise<{matches: Match[], next: string | null}>} */
  const read = (state, after = "") => getJson(`api/matches?${new URLSearchParams({ state, after, limit: String(PAGE_SIZE) })}`, signal);
  // One at a time, since a browser has few connections.
  const firsts = [];
  for (const { state } of SORTS) firsts.push(await read(state));
  const firstOfAny = firsts.findIndex(({ matches }) => matches.length > 0);
  if (firstOfAny >= 0) chosen ??= firstOfAny;
  const { state, note } = SORTS[chosen ?? 0];
  const page = trail.length ? await read(state, trail.at(-1)) : firsts[chosen ?? 0];
  if (signal.aborted) return;
  if (!page.matches.length && trail.length) return turnTo([]);

  firsts.forEach(({ matches, next }, index) => {
    const isTrouble = matches.length > 0 && SORTS[index].state !== "asleep";
    buttons[index].ariaPressed = String(index === (chosen ?? 0));
    write(buttons[index].children[0], `${count(matches.length)}${next === null ? "" : "+"}`, isTrouble ? "bad" : "");
  });
  next = page.next;
  write("sort-note", page.matches.length ? note : "There are none.");
  byId("stopped-pager").hidden = !trail.length && next === null;
  enable("previous-stopped", trail.length > 0);
  enable("next-stopped", next !== null);
  fillActionTable(
    "stopped",
    page.matches.map((match) => ({
      key: match.name,
      cells: [[match.name], [match.kind], [causeOf(state, match)]],
      action: state === "failed" || state === "set_aside" ? { text: "Revive", label: `Revive ${match.name}`, press: () => revive(match.name) } : undefined,
    })),
  );
}

/**
 * @param {string} state
 * @param {Match} match
 */
function causeOf(state, { problem, game_version, wakes_at_ms }) {
  if (problem) return problem;
  const unfit = `no node runs its kind in game version ${quoted(game_version ?? "")}`;
  if (state === "unpaid") return `its first try has not ended, or ${unfit}`;
  if (state === "waiting") return `it is on its way to a node, or ${unfit}`;
  if (state !== "asleep") return "not known";
  if (wakes_at_ms === null) return "nobody is in it";
  const time = new Date(wakes_at_ms).toLocaleString();
  return wakes_at_ms < Date.now() - OVERDUE_MS ? `it should have woken at ${time}: perhaps ${unfit}` : `nobody is in it; it wakes at ${time}`;
}

/** @param {string} name */
function revive(name) {
  operate({ path: loopPath(name, "revive"), command: `revive ${quoted(name)}`, done: () => `${quoted(name)} goes on from its last checkpoint.` });
}
