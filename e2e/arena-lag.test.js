// Play at 200 ms of round trip.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";

import { followRing, named, playing, ringMeets, withoutOutages } from "./arena-tools.js";
import { arenaPath, startArena, startBrowser, tempFolder, until } from "./harness.js";

/** Presses a key between two frames, and resolves to how far down the player was drawn in the second. */
async function moveInNextFrame(code) {
  const drawn = () => new Promise((resolve) => requestAnimationFrame(() => resolve(window.ring.y)));
  let [earlier, before] = [NaN, await drawn()];
  while (!(Math.abs(before - earlier) < 1e-5)) [earlier, before] = [before, await drawn()];
  dispatchEvent(new KeyboardEvent("keydown", { code }));
  const after = await drawn();
  dispatchEvent(new KeyboardEvent("keyup", { code }));
  return after - before;
}

test("a key moves the player in the next frame, the server agrees, and the match replays", async (t) => {
  const recording = join(tempFolder(t), "match.rec");
  const arena = await startArena(t, "--bots", "0", "--record", recording);
  const { open, problems } = await startBrowser(t);
  const page = await open(`${arena.url}?name=Ann`);
  await page.evaluate(followRing);
  await page.selectOption("#lag", "200");
  await playing(page);
  const figures = async () => (await page.textContent("#figures")).match(/round\strip\s(\d+)\sms · lead\s(\d+)\sms · missed\s[\d.]+%/);
  await until(async () => (await figures())?.[1] >= 190 && (await figures())?.[2] >= 100);

  // A pacer that a busy machine has made wait gives no step for a frame, so the best of a few tries counts.
  const moves = [];
  for (const code of ["KeyS", "KeyS", "KeyS", "KeyS", "KeyS"]) moves.push(await page.evaluate(moveInNextFrame, code));
  t.diagnostic(`metres in the next frame: ${moves.map((move) => move.toFixed(4))}; ${await page.textContent("#figures")}`);
  assert.ok(Math.max(...moves) > 0.002, String(moves));

  await page.keyboard.down("w");
  await page.keyboard.press("Space");
  await until(async () => (await named(arena, "Ann")).position.y < -17.3);
  await page.keyboard.up("w");
  await ringMeets(page, arena, "Ann");

  const live = await arena.quit();
  assert.deepEqual(JSON.parse(execFileSync(arenaPath(), ["replay", "--json", recording])), live);
  assert.deepEqual(withoutOutages(problems), []);
});
