// Two tabs of one browser play the tutorial's game, through a restart of its server.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";

import { becomes, startBrowser, tempFolder, until } from "./harness.js";
import { shows } from "./inspector-harness.js";
import { programPath } from "./programs.js";

const [YELLOW, BLUE] = ["#ffd166", "#7cc4ff"];

// These name other builds of the game: one from outside the repository, and the tutorial's version 2 to restart with.
const { TAG = programPath("tag"), TAG_2 } = process.env;

async function startTag(t, program, folder, address = "127.0.0.1:0") {
  const server = spawn(program, [address], { cwd: folder, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => server.kill("SIGKILL"));
  let log = "";
  server.stdout.on("data", (text) => (log += text));
  const url = await until(() => {
    assert.equal(server.exitCode, null, "tag has ended");
    return log.match(/play at (\S+)\n/)?.[1];
  });
  return { url, server };
}

/** Runs in the page. It keeps the runners of the last frame that was drawn in `drawn`, by their colour. */
function watchCanvas() {
  const pen = document.querySelector("canvas").getContext("2d");
  const before = (name, note) => {
    const real = pen[name].bind(pen);
    pen[name] = (...values) => (note(...values), real(...values));
  };
  let runner;
  before("clearRect", () => (window.drawn = {}));
  before("arc", (x, y) => (runner = { x, y, isIt: false }));
  before("fill", () => (window.drawn[pen.fillStyle] = runner));
  before("stroke", () => (runner.isIt = true));
  before("fillText", (score) => (runner.score = score));
}

const draws = (page, own, other) => becomes(() => page.evaluate(() => window.drawn), { [YELLOW]: own, [BLUE]: other });

/** Holds a key until the other page has drawn this one's runner at a wall. */
async function runToWall(page, other, key, axis, wall) {
  await page.keyboard.down(key);
  await other.waitForFunction(([colour, axis, wall]) => window.drawn?.[colour]?.[axis] === wall, [BLUE, axis, wall]);
  await page.keyboard.up(key);
}

test("two tabs play tag, and keep their players and scores through a restart", async (t) => {
  const folder = tempFolder(t);
  const { url, server } = await startTag(t, TAG, folder);
  const { open, problems } = await startBrowser(t);
  const first = await open(url);
  await shows(first, "p", "You are it. Catch someone with the arrow keys!");
  // A tab of the same browser, which shares the first one's cookies and local storage.
  const [second] = await Promise.all([first.context().waitForEvent("page"), first.evaluate(() => void window.open("/", "", "noopener"))]);
  second.on("pageerror", (error) => problems.push(error.message));
  await shows(second, "p", "Run away with the arrow keys!");
  for (const page of [first, second]) await page.evaluate(watchCanvas);

  await runToWall(first, second, "ArrowRight", "x", 780);
  const scorer = { x: 780, y: 250, score: "1", isIt: false };
  const caught = { x: 240, y: 250, score: "0", isIt: true };
  await draws(first, scorer, caught);
  await draws(second, caught, scorer);
  assert.deepEqual(problems, []);

  server.kill("SIGTERM");
  assert.deepEqual(await once(server, "exit"), [0, null]);
  await shows(first, "p", /cannot be reached$/);
  await startTag(t, TAG_2 ?? TAG, folder, new URL(url).host);
  if (TAG_2) scorer.score = "10";
  await shows(first, "p", "Run away with the arrow keys!");
  await shows(second, "p", "You are it. Catch someone with the arrow keys!");

  await runToWall(second, first, "ArrowUp", "y", 20);
  await draws(first, scorer, { ...caught, y: 20 });
  await second.reload();
  await second.evaluate(watchCanvas);
  await draws(second, { ...caught, y: 20 }, scorer);
});
