// Talks to the server, and asks for the token when the server wants one. No request stays open for long: a browser
// has six connections to a server, for all its windows together.

/** @import { Cut, Status } from "./types.js" */
import { byId, write } from "./dom.js";
import { momentOf } from "./format.js";

const ROOT = new URL("..", import.meta.url);
const TOKEN_KEY = `frameloop-token ${ROOT.pathname}`;

/** What the page asks for is answered in a fraction of a second, so this much silence is a dead connection. */
const SILENCE_MS = 4000;

/** Quick enough to keep up with a scrub. */
const GLANCE_MS = 30;

/** The server answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{error?: string, cut?: Cut} | null} body
   */
  constructor(status, body) {
    super(body?.error ?? `the server answered ${status}`);
    this.status = status;
    /** Whether it comes from the inspector, and not from a proxy. */
    this.isOwn = body?.error !== undefined;
    /** Where an advance was cut short. */
    this.cut = body?.cut;
  }
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Refusal ? error.message : "the server does not answer");

/** @param {string} token */
export function keepToken(token) {
  // `fetch` throws on any other character in a header, which would look like a lost connection.
  sessionStorage.setItem(TOKEN_KEY, token.trim().replace(/[^!-~]/g, "?"));
}

/** @param {string} link a URL or its fragment */
export function tokenIn(link) {
  const token = /[#&]token=([^&]*)/.exec(link)?.[1];
  // In a token, a plus is a plus.
  return token === undefined ? null : new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token");
}

byId("login-form").addEventListener("submit", () => {
  const input = byId("token", HTMLInputElement);
  const isLink = /^\s*https?:\/\//.test(input.value);
  keepToken((isLink && tokenIn(input.value)) || input.value);
  input.value = "";
});

/**
 * @param {string} path
 * @param {object} [options]
 * @param {object} [options.command] a body to post. If the loop is slow, the answer is a ticket.
 * @param {AbortSignal} [options.signal]
 * @param {number} [options.silenceMs] how long the answer may take to begin
 */
export async function request(path, { command, signal, silenceMs = SILENCE_MS } = {}) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
  if (command) headers.set("prefer", "respond-async");
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), silenceMs);
  const response = await fetch(new URL(path, ROOT), {
    ...(command && { method: "POST", body: JSON.stringify(command) }),
    headers,
    // A cache makes requests for one URL wait for each other, across windows.
    cache: "no-store",
    signal: AbortSignal.any(signal ? [signal, silence.signal] : [silence.signal]),
  }).finally(() => clearTimeout(timer));
  if (response.ok) return response;
  if (response.status === 401 && token === sessionStorage.getItem(TOKEN_KEY)) {
    const wrong = "That token is wrong. A server that makes its own has a new one after each start.";
    write("login-note", token ? wrong : "It is kept in this tab until you close it.");
    const login = byId("login", HTMLDialogElement);
    if (!login.open) login.showModal();
  }
  throw new Refusal(response.status, await response.json().catch(() => null));
}

/**
 * Reads an answer that is small enough to have a time limit for all of it.
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export async function getJson(path, signal) {
  const inTime = AbortSignal.timeout(SILENCE_MS);
  return (await request(path, { signal: AbortSignal.any(signal ? [signal, inTime] : [inTime]) })).json();
}

/**
 * @param {string} name
 * @param {string} route
 * @param {Record<string, string | number | null | undefined>} [fields] for the query
 */
export function loopPath(name, route, fields = {}) {
  const isDots = name === "." || name === "..";
  const query = new URLSearchParams(isDots ? { name } : {});
  for (const [field, value] of Object.entries(fields)) if (value != null) query.set(field, String(value));
  return `api/loops/${isDots ? "-" : encodeURIComponent(name)}/${route}${query.size ? `?${query}` : ""}`;
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Runs `task` again and again, with a rest between runs, until the signal aborts. A hidden or locked page rests.
 * @param {number} restMs
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} task
 */
export async function repeat(restMs, signal, task) {
  while (!signal.aborted) {
    if (!document.hidden && !byId("login", HTMLDialogElement).open) await task();
    await sleep(restMs);
  }
}

/**
 * As `repeat`, but a paused loop that comes to another frame ends the rest.
 * @param {number} restMs
 * @param {AbortSignal} signal
 * @param {() => Status | null} latest
 * @param {(status: Status) => Promise<void>} task
 */
export function follow(restMs, signal, latest, task) {
  let [moment, dueAt] = ["", 0];
  repeat(GLANCE_MS, signal, async () => {
    const status = latest();
    const standsAt = status?.paused ? momentOf(status) : "";
    if (!status || (standsAt === moment && performance.now() < dueAt)) return;
    await task(status);
    [moment, dueAt] = [standsAt, performance.now() + restMs];
  });
}
