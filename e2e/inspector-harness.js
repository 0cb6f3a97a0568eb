// Starts the inspector's demo with the exhibits that a test names, and opens its page.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { startBrowser, until } from "./harness.js";

/** Only a hang takes this long. */
const PATIENCE_MS = 60_000;

let executable, chromium;
const stops = [];
after(() => Promise.all(stops.map((stop) => stop())));

function buildDemo() {
  const options = { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"], maxBuffer: 1 << 26 };
  const args = ["build", "-p", "frameloop-inspect", "--example", "demo", "--message-format=json-render-diagnostics"];
  const messages = execFileSync("cargo", args, options).trim().split("\n");
  return messages.map((line) => JSON.parse(line)).findLast((message) => message.executable).executable;
}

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

/** `api` gets a path under /api/loops/, or posts a body to it. `open` shows a loop in a new window. */
export async function startDemo(t, { rooms = 0, exhibits = ["none"], port = 0, token } = {}) {
  executable ??= process.env.INSPECT_DEMO ?? buildDemo();
  const env = { ...process.env, INSPECT_TOKEN: token };
  const demo = spawn(executable, [String(rooms), String(port), ...exhibits], { env, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => demo.kill("SIGKILL"));
  let log = "";
  demo.stdout.on("data", (text) => (log += text));
  const url = await until(() => {
    if (demo.exitCode !== null) throw new Error("the demo has ended");
    return log.match(/inspector: (\S+)\n/)?.[1];
  });
  const api = async (path, body) => {
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const options = { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
    return (await fetch(`${url}api/loops/${path}`, options)).json();
  };
  let windows;
  const open = async (loop) => {
    const fragment = new URLSearchParams({ ...(loop && { loop }), ...(token && { token }) });
    return (await (windows ??= startWindows(t)))(`${url}#${fragment}`);
  };
  return { url, api, open, process: demo };
}

/** Waits until the element is visible with this text, or with text that matches. */
export async function shows(page, selector, expected) {
  const read = async () => {
    const element = page.locator(selector);
    return (await element.isVisible()) ? (await element.innerText()).replace(/\s+/g, " ").trim() : null;
  };
  const fits = (text) => (expected instanceof RegExp ? text !== null && expected.test(text) : text === expected);
  let text = await read();
  for (const end = Date.now() + PATIENCE_MS; !fits(text) && Date.now() < end; text = await read()) await sleep(30);
  assert.ok(fits(text), `${selector} shows ${JSON.stringify(text)}, and not ${expected}`);
  return text;
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The text of each cell in a table's body, by row. */
export const cells = (page, id) =>
  page.locator(`#${id} tr`).evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

/** Runs in the page: each piece of visible text with its contrast, by the formula of WCAG 2. */
function measureContrasts() {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const lineage = (element) => (element ? [...lineage(element.parentElement), element] : []);
  /** Paints the backgrounds from the root down, then the ink, and reads what has come of them. */
  const luminance = (element, ink) => {
    const paint = (colour) => Object.assign(pen, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    [pen.globalAlpha, pen.filter] = [1, "none"];
    paint("white");
    for (const style of lineage(element).map((each) => getComputedStyle(each))) {
      pen.globalAlpha *= Number(style.opacity);
      if (style.filter !== "none") pen.filter = style.filter;
      paint(style.backgroundColor);
    }
    if (ink) paint(ink);
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => linear(byte / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const inks = (element) => {
    const style = getComputedStyle(element);
    const own = [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data);
    const text = element.matches("input:not([type=checkbox], [type=range]), select") ? element.value : own.join("").trim();
    if (element.matches("canvas")) return ["--muted", "--bad"].map((name) => [name, style.getPropertyValue(name)]);
    if (element.placeholder && !text) return [[element.placeholder, getComputedStyle(element, "::placeholder").color]];
    return text ? [[text, style.color]] : [];
  };
  const visible = [...document.body.querySelectorAll("*")].filter((element) => element.checkVisibility());
  return visible.flatMap((element) =>
    inks(element).map(([text, ink]) => {
      const [dark, light] = [luminance(element), luminance(element, ink)].sort((a, b) => a - b);
      return { text: text.slice(0, 40), ratio: (light + 0.05) / (dark + 0.05) };
    }),
  );
}

/** All text that is on the page now must reach 4.5:1, which is level AA, in both themes. */
export async function assertContrast(page) {
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const measured = await page.evaluate(measureContrasts);
    assert.ok(measured.length > 40, `only ${measured.length} pieces of text were found`);
    assert.deepEqual(measured.filter(({ ratio }) => !(ratio >= 4.5)), [], colorScheme);
  }
}

/** Nothing may make the page, or its main column, scroll sideways. */
export async function assertFits(page) {
  for (const width of [320, 800, 1440]) {
    await page.setViewportSize({ width, height: 960 });
    const spill = () => ["html", "main", "nav"].map((tag) => document.querySelector(tag)).map((box) => box.scrollWidth - box.clientWidth);
    assert.deepEqual(await page.evaluate(spill), [0, 0, 0], `at ${width} px`);
  }
}
