// Starts a real arena and a headless Chromium, and stops both when the test is over.

import { execFileSync, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium } from "playwright-core";

/** Only a hang takes this long. */
const PATIENCE_MS = 60_000;

function buildArena() {
  const options = { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"], maxBuffer: 1 << 26 };
  const messages = execFileSync("cargo", ["build", "-p", "arena", "--message-format=json-render-diagnostics"], options);
  return messages.trim().split("\n").map((line) => JSON.parse(line)).findLast((message) => message.executable).executable;
}

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const found = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!found) throw new Error("no chromium on PATH: install it, or set CHROMIUM to its path");
  return found;
}

/** Serves on a free port. `ask` types lines into the console, and resolves to the status after them. */
export async function startArena(t, ...flags) {
  const env = { ...process.env, ARENA_TOKEN: undefined };
  const arena = spawn(process.env.ARENA ?? buildArena(), ["--listen", "127.0.0.1:0", "--json", ...flags], { env });
  t.after(() => arena.kill());
  let log = "";
  arena.stderr.on("data", (text) => (log += text));
  const url = await until(() => {
    if (arena.exitCode !== null) throw new Error(`arena has ended: ${log}`);
    return log.match(/game: +(\S+)\n/)?.[1];
  });
  const lines = createInterface({ input: arena.stdout })[Symbol.asyncIterator]();
  const ask = async (...commands) => {
    arena.stdin.write([...commands, "status\n"].join("\n"));
    return JSON.parse((await lines.next()).value);
  };
  return { url, ask };
}

/** `problems` collects the errors of every page that `open` has opened. */
export async function startBrowser(t) {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  const browser = await chromium.launch({ executablePath: findChromium(), args });
  t.after(() => browser.close());
  const problems = [];
  const open = async (url) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
    await page.goto(url);
    return page;
  };
  return { open, problems };
}

/** Resolves to the first truthy answer. */
export async function until(ask) {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await sleep(50)) {
    const answer = await ask();
    if (answer) return answer;
  }
  throw new Error(`this never came true: ${ask}`);
}
