import assert from "node:assert/strict";
import { test } from "node:test";

import { becomes, startArena, startBrowser, until } from "./harness.js";

const NAME = "<img src=x>";

/** How far down the canvas the yellow marks on the player reach, from 0 to 1. */
function markedDepth() {
  const canvas = document.querySelector("canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  for (let at = data.length - 4; at >= 0; at -= 4) {
    if (data[at] > 240 && data[at + 1] > 205 && data[at + 2] < 120) return at / data.length;
  }
  return NaN;
}

test("a player joins and moves, and the inspector pauses the match and advances it by 12 physics steps", async (t) => {
  const arena = await startArena(t, "--bots", "2");
  const { open, problems } = await startBrowser(t);
  const me = async () => {
    const answer = await (await arena.inspect("api/loops/arena-1/state")).json();
    return answer.players.find((player) => player.human?.name === NAME);
  };

  const game = await open(`${arena.url}?name=${encodeURIComponent(NAME)}`);
  await game.getByText(`You play for ${(await until(me)).team}`).waitFor();
  for (const [key, side] of [["ArrowUp", -1], ["s", 1]]) {
    await game.keyboard.down(key);
    await until(async () => (await me()).position.y * side > 15);
    await until(async () => ((await game.evaluate(markedDepth)) - 0.5) * side > 0.3);
    await game.keyboard.up(key);
  }

  const inspector = await open(arena.inspector);
  await inspector.locator("#pause").click();
  await game.getByText("Paused", { exact: true }).waitFor();
  const before = await arena.ask();
  const shownSteps = async () => {
    const cell = inspector.locator("#schedules tr", { hasText: "physics" }).locator("td").last();
    return Number((await cell.textContent()).replace(/\D/g, ""));
  };
  await until(async () => (await shownSteps()) === before.steps.physics);

  await inspector.locator("#delta").fill("100ms");
  await inspector.locator("#advance").click();
  await until(async () => (await shownSteps()) !== before.steps.physics);
  const after = await arena.ask();
  assert.equal(await shownSteps(), before.steps.physics + 12);
  assert.equal(after.steps.physics, before.steps.physics + 12);
  assert.equal(after.elapsed_ns, before.elapsed_ns + 100_000_000);
  assert.equal(after.paused, true);

  await inspector.locator("#resume").click();
  await game.locator("#banner", { hasText: "Paused" }).waitFor({ state: "hidden" });
  await inspector.locator("#state", { hasText: NAME }).waitFor();
  await game.close();
  await until(async () => !(await me()));
  assert.deepEqual(problems, []);
});

test("the page of a paused match shows the score and the clock after an advance, and changes rooms", async (t) => {
  const arena = await startArena(t, "--paused", "--rooms", "2");
  const { open, problems } = await startBrowser(t);
  await arena.ask("advance 90s");
  const { score } = await (await arena.inspect("api/loops/arena-1/state")).json();
  assert.ok(score.red + score.blue > 0);

  const game = await open(arena.url);
  await game.getByText("You enter the pitch as soon as the match moves.").waitFor();
  const shown = () => Promise.all(["#red", "#blue", "#clock", "#banner"].map((id) => game.textContent(id)));
  await becomes(shown, [String(score.red), String(score.blue), "01:30", "Paused"]);
  await game.locator("#last-goal", { hasText: `for ${score.red}–${score.blue}` }).waitFor();
  const inspector = await open(arena.inspector);
  const goals = await inspector.locator("#ports tr", { hasText: "goals" }).innerText();
  assert.equal(goals.replace(/\s+/g, " ").trim(), `goals output ${score.red + score.blue} / 64 0`);

  await game.selectOption("#room", "arena-2");
  await game.getByText("You play for").waitFor();
  assert.deepEqual(problems, []);
});
