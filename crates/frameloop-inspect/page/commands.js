// Sends commands to the selected loop in the order given, and shows those that wait and how they ended.

/** @import { Changes, Status, Waiting } from "./types.js" */
import { Refusal, loopPath, request } from "./api.js";
import { byId, children, teller, write } from "./dom.js";
import { clock, count } from "./format.js";
import { failureOf, redeem } from "./tickets.js";

/** Half of what a loop lets wait, so that one window cannot lock out the others. */
const MAX_OPEN = 32;

/** The page asks after one ticket in this time, however many it holds. */
const TICKET_REST_MS = 100;

/** An ordinary command is done sooner, and would only flicker in the list. */
const SHOWN_AFTER_MS = 300;

/** @type {string | null} */
let selected = null;
/** @type {(status: Status) => void} */
let onAnswer = () => {};
/** @type {Set<{label: string, since: number}>} */
const unsent = new Set();
/** @type {Promise<unknown>} */
let lastTurn = Promise.resolve();
let [open, advances] = [0, 0];

/** @param {(status: Status) => void} listener */
export function startCommands(listener) {
  onAnswer = listener;
}

/** @param {string | null} name */
export function commandLoop(name) {
  selected = name;
  tell("");
  showWaiting([]);
}

export const isCommanding = () => open > 0;

/** For the commands to the selected loop. */
export const tell = teller("");

/**
 * Runs `job` once those before it are through. Requests that are sent together can overtake each other.
 * @template T
 * @param {string} label
 * @param {() => Promise<T>} job
 * @returns {Promise<T | null>} `null` if an interrupt has called it off
 */
export function inTurn(label, job) {
  const entry = { label, since: performance.now() };
  unsent.add(entry);
  const turn = lastTurn.then(() => (unsent.delete(entry) ? job() : null));
  lastTurn = turn.catch(() => {});
  return turn;
}

/**
 * Follows a ticket, if the answer is one, to the status after the command.
 * @param {Response} response
 * @returns {Promise<Status & {changes?: Changes}>}
 */
async function outcome(response) {
  const status = await redeem(response, () => TICKET_REST_MS * Math.max(1, open));
  if (status.name === selected) onAnswer(status);
  return status;
}

/**
 * Sends a command at once, for a caller that has its turn, and waits until it has acted.
 * @param {string} name the loop's
 * @param {string} route
 * @param {object} [body]
 */
export async function perform(name, route, body = {}) {
  return outcome(await request(loopPath(name, route), { command: body }));
}

/**
 * @param {string} name the loop's
 * @param {string} command
 * @param {unknown} error
 */
export function report(name, command, error) {
  if (name !== selected) return;
  const cut = error instanceof Refusal ? error.cut : undefined;
  if (cut?.by === "interrupt" && command === "rewind") tell("The rewind was interrupted.");
  else if (cut?.by === "interrupt") tell(`The advance was interrupted at ${clock(cut.elapsed_ns)}.`);
  else if (cut?.by === "pause") tell(`A system paused the loop at ${clock(cut.elapsed_ns)}, which ended the advance.`);
  else tell(failureOf(command, error), "refusal");
}

/**
 * @param {string} command
 * @param {object} [body]
 * @returns {Promise<boolean>} whether it has acted
 */
export async function send(command, body = {}) {
  const name = selected;
  if (name === null) return false;
  if (open >= MAX_OPEN) {
    tell(`${MAX_OPEN} commands are waiting already: wait, or interrupt the loop.`, "refusal");
    return false;
  }
  tell("");
  const label = command === "rate" || command === "speed" ? `set the ${command}` : command;
  const isAdvance = Number(command === "advance");
  [open, advances] = [open + 1, advances + isAdvance];
  try {
    const response = await inTurn(label, () => request(loopPath(name, command), { command: body }));
    return response !== null && Boolean(await outcome(response));
  } catch (error) {
    report(name, label, error);
    return false;
  } finally {
    [open, advances] = [open - 1, advances - isAdvance];
  }
}

/**
 * Waits for no turn, and calls off the advances that have not been sent.
 * @param {boolean} isAdvancing whether the loop is known to be
 */
export async function interrupt(isAdvancing) {
  const name = selected;
  if (name === null) return;
  for (const entry of unsent) if (entry.label === "advance") unsent.delete(entry);
  const post = () => request(loopPath(name, "interrupt"), { command: {} });
  tell(isAdvancing || advances ? "Interrupted." : "No advance is under way.");
  try {
    // An advance that is on its way may arrive after the first.
    const [response] = await Promise.all([post(), advances && inTurn("interrupt", post)]);
    if (response.status === 200) await outcome(response);
  } catch (error) {
    report(name, "interrupt", error);
  }
}

/** @param {Waiting[]} waiting at the server, from this window or any other sender */
export function showWaiting(waiting) {
  const here = [...unsent].map(({ label, since }) => ({ command: label, waited_ns: (performance.now() - since) * 1e6 }));
  const all = [...waiting, ...here];
  /** @type {(Waiting & {times: number})[]} */
  const runs = [];
  for (const next of all) {
    const last = runs.at(-1);
    if (last?.command === next.command) last.times += 1;
    else runs.push({ ...next, times: 1 });
  }
  byId("waiting").hidden = !all.some(({ waited_ns }) => waited_ns >= SHOWN_AFTER_MS * 1e6);
  children(byId("waiting-list"), runs.length, "li").forEach((item, index) => {
    const { command, times, waited_ns } = runs[index];
    write(item, `${command}${times > 1 ? ` ×${times}` : ""} (${count(Math.floor(waited_ns / 1e9))} s)`);
  });
}
