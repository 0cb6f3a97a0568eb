// Talks to the server, and asks for the token when the server wants one.

/** @import { Update } from "./types.js" */
import { byId, write } from "./dom.js";

const ROOT = new URL("..", import.meta.url);
const TOKEN_KEY = `frameloop-token ${ROOT.pathname}`;

/** The server sends ten events a second, so this much silence is a dead connection. */
const SILENCE_MS = 5000;

/** The server answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Refusal ? error.message : "the server does not answer");

/** @param {string} token */
export function keepToken(token) {
  // `fetch` throws on any other character in a header, which would look like a lost connection.
  sessionStorage.setItem(TOKEN_KEY, token.trim().replace(/[^!-~]/g, "?"));
}

byId("login-form").addEventListener("submit", () => {
  const input = byId("token", HTMLInputElement);
  keepToken(input.value);
  input.value = "";
});

/**
 * @param {string} path
 * @param {RequestInit} options
 */
export async function request(path, options) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  /** @type {HeadersInit} */
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(new URL(path, ROOT), { ...options, headers });
  if (response.ok) return response;
  if (response.status === 401 && token === sessionStorage.getItem(TOKEN_KEY)) {
    write("login-note", token ? "That token is wrong." : "It is kept in this tab until you close it.");
    const login = byId("login", HTMLDialogElement);
    if (!login.open) login.showModal();
  }
  const body = await response.json().catch(() => null);
  throw new Refusal(response.status, body?.error ?? `the server answered ${response.status}`);
}

/**
 * @param {string} name
 * @param {string} route
 */
export function loopPath(name, route) {
  const isDots = name === "." || name === "..";
  return isDots ? `api/loops/-/${route}?name=${name}` : `api/loops/${encodeURIComponent(name)}/${route}`;
}

/**
 * Reads a loop's stream to its end. `EventSource` would do, but it cannot send the token.
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {(update: Update, isFirst: boolean) => void} onUpdate
 */
export async function stream(name, signal, onUpdate) {
  const own = new AbortController();
  const watchdog = () => setTimeout(() => own.abort(), SILENCE_MS);
  let timer = watchdog();
  try {
    const response = await request(loopPath(name, "stream"), { signal: AbortSignal.any([signal, own.signal]) });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", events = 0; reader;) {
      const { value } = await reader.read();
      if (value === undefined || signal.aborted) return;
      clearTimeout(timer);
      timer = watchdog();
      const lines = (rest + value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("data:")) onUpdate(JSON.parse(line.slice("data:".length)), events++ === 0);
      }
    }
  } finally {
    clearTimeout(timer);
    own.abort();
  }
}

/**
 * Runs `task` again and again, with a rest between runs, until the signal aborts.
 * @param {number} restMs
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} task
 */
export async function repeat(restMs, signal, task) {
  while (!signal.aborted) {
    if (!document.hidden) await task();
    await new Promise((resolve) => setTimeout(resolve, restMs));
  }
}
