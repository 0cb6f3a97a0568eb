// Starts a real arena and a headless Chromium, and stops both when the test is over.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";

import { chromium } from "playwright-core";

import { programPath } from "./programs.js";

/** Only a hang takes this long. */
export const PATIENCE_MS = 60_000;

export const arenaPath = () => process.env.ARENA ?? programPath("arena");

export const tokenOf = (link) => link.split("#token=")[1];

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const found = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!found) throw new Error("no chromium on PATH: install it, or set CHROMIUM to its path");
  return found;
}

/**
 * Serves on a free port. `ask` types lines into the console, and resolves to the status after them.
 * `quit` ends the run, and resolves to its last line. `signal` ends it, and resolves to its exit code.
 * `inspector` is the link that it printed, and `inspect` fetches a path under that with the link's token.
 * A `--listen` among the flags takes the free port's place.
 */
export async function startArena(t, ...flags) {
  const env = { ...process.env, ARENA_TOKEN: undefined, ARENA_CLUSTER: undefined };
  const listen = flags.includes("--listen") ? [] : ["--listen", "127.0.0.1:0"];
  const arena = spawn(arenaPath(), [...listen, "--json", ...flags], { env });
  const ended = once(arena, "exit");
  t.after(() => arena.kill());
  let log = "";
  arena.stderr.on("data", (text) => (log += text));
  const [, url, inspector] = await until(() => {
    if (arena.exitCode !== null) throw new Error(`arena has ended: ${log}`);
    return log.match(/game: +(\S+)\ninspector: (\S+)\n/);
  });
  const lines = createInterface({ input: arena.stdout })[Symbol.asyncIterator]();
  const ask = async (...commands) => {
    arena.stdin.write([...commands, "status\n"].join("\n"));
    return JSON.parse((await lines.next()).value);
  };
  const quit = async () => {
    arena.stdin.write("quit\n");
    return JSON.parse((await Promise.all([lines.next(), ended]))[0].value);
  };
  const signal = async (name) => (arena.kill(name), (await ended)[0]);
  const headers = { authorization: `Bearer ${tokenOf(inspector)}` };
  const inspect = (path, options) => fetch(new URL(path, inspector), { headers, ...options });
  return { url, inspector, inspect, ask, quit, signal, log: () => log };
}

/** A folder that is removed when the test is over. */
export function tempFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), "frameloop-"));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** `problems` collects the errors of every page that `open` has opened. `options` are those of Playwright's `newPage`. */
export async function startBrowser(t) {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  const browser = await chromium.launch({ executablePath: findChromium(), args });
  t.after(() => browser.close());
  const problems = [];
  const open = async (url, options) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
    await page.goto(url);
    return page;
  };
  return { open, problems };
}

/** Resolves to the first answer that fits, or to the last one if none does in time. */
export async function poll(ask, fits, restMs = 50) {
  const end = Date.now() + PATIENCE_MS;
  for (;;) {
    const answer = await ask();
    if (fits(answer) || Date.now() >= end) return answer;
    await sleep(restMs);
  }
}

/** Resolves to the first truthy answer. */
export async function until(ask) {
  const answer = await poll(ask, Boolean);
  if (!answer) throw new Error(`this never came true: ${ask}`);
  return answer;
}

/** Waits until `read` gives this. If it never does, the failure shows how its last answer differs. */
export async function becomes(read, expected) {
  assert.deepEqual(await poll(read, (answer) => isDeepStrictEqual(answer, expected)), expected);
}
