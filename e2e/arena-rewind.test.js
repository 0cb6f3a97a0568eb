// A player's page, through a rewind.

import assert from "node:assert/strict";
import { test } from "node:test";

import { followRing, humans, named, phone, playing, ringMeets, state } from "./arena-tools.js";
import { startArena, startBrowser, until } from "./harness.js";

const shows = (page, id, text) => until(async () => (await page.textContent(id)) === text);

test("the score and the last goal follow a rewind both ways, and the page says that it happened", async (t) => {
  const arena = await startArena(t, "--paused");
  const { open, problems } = await startBrowser(t);
  const page = await open(`${arena.url}?watch`);
  const [start, total] = [await arena.ask("advance 1s"), ({ red, blue }) => red + blue];
  let end;
  while (total((await state(arena)).score) === 0) end = await arena.ask("advance 1s");
  await page.locator("#last-goal", { hasText: "Last goal" }).waitFor();
  await shows(page, "#clock", new Date(end.frame * 1000).toISOString().slice(14, 19));
  const goal = await page.textContent("#last-goal");

  await arena.ask(`rewind ${start.frame}`);
  const notice = `Went back ${end.frame - 1}.0 s, to 00:01`;
  await shows(page, "#rewound", notice);
  await shows(page, "#clock", "00:01");
  const shown = await Promise.all(["#red", "#blue", "#last-goal", "#banner"].map((id) => page.textContent(id)));
  assert.deepEqual([shown, await page.isVisible("#rewound")], [["0", "0", "", "Paused"], true]);

  await arena.ask(`rewind ${end.frame}`);
  await shows(page, "#last-goal", goal);
  assert.equal(await page.isVisible("#rewound"), false);

  await arena.ask(`rewind ${start.frame}`, "resume");
  await page.locator("#rewound", { hasText: "Went back" }).waitFor();
  await page.locator("#rewound").waitFor({ state: "hidden" });
  assert.deepEqual(problems, []);
});

test("at 200 ms of round trip, a player is put back, joins again if need be, and plays on", async (t) => {
  const arena = await startArena(t, "--bots", "0", "--keep-past", "10m");
  const { open, problems } = await startBrowser(t);
  const page = await open(`${arena.url}?name=Ann&lag=200`, phone(390, 844));
  await page.evaluate(followRing);
  await playing(page);
  const [ann, { frame }] = [await named(arena, "Ann"), await arena.ask()];
  const runToWall = async () => {
    await page.keyboard.down("w");
    await until(async () => (await named(arena, "Ann")).position.y < -17.3);
    await page.keyboard.up("w");
    await ringMeets(page, arena, "Ann");
  };
  await runToWall();

  await arena.ask("pause", `rewind ${frame}`);
  assert.deepEqual((await named(arena, "Ann")).position, ann.position);
  await ringMeets(page, arena, "Ann");
  await arena.ask("resume");
  await runToWall();

  // With no time in between, so that inputs for the abandoned steps are still on their way.
  await arena.ask("pause", "resume", "pause", "rewind 0", "resume");
  await runToWall();
  assert.deepEqual((await humans(arena)).map(({ team, human }) => [team, human]), [[ann.team, ann.human]]);
  t.diagnostic(await page.textContent("#figures"));
  assert.deepEqual(problems, []);
});
