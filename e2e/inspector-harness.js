// Starts the inspector's demo with the exhibits that a test names, and opens its page.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { after } from "node:test";

import { PATIENCE_MS, poll, startBrowser, tokenOf, until } from "./harness.js";
import { programPath } from "./programs.js";

let executable, chromium;
const stops = [];
after(() => Promise.all(stops.map((stop) => stop())));

/** One for all the tests of a file. */
async function launch() {
  const { open } = await startBrowser({ after: (stop) => stops.push(stop) });
  return (await open("about:blank")).context().browser();
}

/** The windows of one user, which share the browser's connections. A script's error in any of them fails the test. */
export async function startWindows(t) {
  const context = await (await (chromium ??= launch())).newContext({ viewport: { width: 1440, height: 960 } });
  context.setDefaultTimeout(PATIENCE_MS);
  const problems = [];
  context.on("weberror", (problem) => problems.push(problem.error().message));
  // The browser also logs each refusal and lost connection, which these tests bring about.
  context.on("console", (line) => {
    if (line.type() === "error" && !line.text().startsWith("Failed to load resource")) problems.push(line.text());
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(problems, []);
  });
  return async (url) => {
    const page = await context.newPage();
    await page.goto(url);
    await page.locator("#detail").waitFor();
    return page;
  };
}

/**
 * `link` is what the demo printed. `api` gets a path under /api/loops/, or posts a body to it.
 * `open` shows a loop in a new window.
 */
export async function startDemo(t, { rooms = 0, exhibits = ["none"], port = 0, token: given } = {}) {
  executable ??= process.env.INSPECT_DEMO ?? programPath("demo");
  const env = { ...process.env, INSPECT_TOKEN: given };
  const demo = spawn(executable, [String(rooms), String(port), ...exhibits], { env, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => demo.kill("SIGKILL"));
  let log = "";
  demo.stdout.on("data", (text) => (log += text));
  const link = await until(() => {
    if (demo.exitCode !== null) throw new Error("the demo has ended");
    return log.match(/inspector: (\S+)\n/)?.[1];
  });
  const url = link.split("#")[0];
  const token = given ?? tokenOf(link);
  const api = async (path, body) => {
    const headers = { authorization: `Bearer ${token}` };
    const options = { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
    return (await fetch(`${url}api/loops/${path}`, options)).json();
  };
  let windows;
  const open = async (loop) => {
    const fragment = new URLSearchParams({ ...(loop && { loop }), token });
    return (await (windows ??= startWindows(t)))(`${url}#${fragment}`);
  };
  return { url, link, token, api, open, process: demo };
}

/** Waits until the element is visible with this text, or with text that matches. */
export async function shows(page, selector, expected) {
  const read = async () => {
    const element = page.locator(selector);
    return (await element.isVisible()) ? (await element.innerText()).replace(/\s+/g, " ").trim() : null;
  };
  const fits = (text) => (expected instanceof RegExp ? text !== null && expected.test(text) : text === expected);
  const text = await poll(read, fits, 30);
  assert.ok(fits(text), `${selector} shows ${JSON.stringify(text)}, and not ${expected}`);
  return text;
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The text of each cell in a table's body, by row. */
export const cells = (page, id) =>
  page.locator(`#${id} tr`).evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

/** Nothing may make the page, or its main column, scroll sideways. */
export async function assertFits(page) {
  for (const width of [320, 800, 1440]) {
    await page.setViewportSize({ width, height: 960 });
    const spill = () => ["html", "main", "nav"].map((tag) => document.querySelector(tag)).map((box) => box.scrollWidth - box.clientWidth);
    assert.deepEqual(await page.evaluate(spill), [0, 0, 0], `at ${width} px`);
  }
}
