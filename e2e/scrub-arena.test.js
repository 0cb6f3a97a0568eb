import assert from "node:assert/strict";
import { test } from "node:test";

import { startArena, startBrowser, until } from "./harness.js";
import { cells, press, shows } from "./inspector-harness.js";

test("a goal is conceded, the inspector scrubs back to it, and the match goes on from before it", async (t) => {
  const arena = await startArena(t, "--paused");
  const api = async (path, body) => {
    const options = body && { method: "POST", body: JSON.stringify(body) };
    return (await arena.inspect(`api/loops/arena-1${path}`, options)).json();
  };
  const goals = ({ score }) => score.red + score.blue;
  const hasGoal = async () => (await api("/state")).waiting_for_kick_off;
  await until(async () => (await api("/advance", { frames: 30 })) && hasGoal());
  // The scoreboard books a goal within a second.
  const { frame: last } = await api("/advance", { frames: 60 });
  assert.equal(goals(await api("/state")), 1);

  const { open, problems } = await startBrowser(t);
  const game = await open(`${arena.url}?watch`);
  const scoreboard = async () => Number(await game.textContent("#red")) + Number(await game.textContent("#blue"));
  await until(async () => (await scoreboard()) === 1);
  const page = await open(arena.inspector);
  await shows(page, "#frame", last.toLocaleString("en"));

  let frame = last;
  const scrub = async (key, by) => {
    await press(page, key);
    frame += by;
    await shows(page, "#frame", frame.toLocaleString("en"));
    await shows(page, "#changes-note", /values?$|^nothing$/);
  };
  await scrub("Shift+ArrowLeft", -60);
  while (await hasGoal()) await scrub("ArrowLeft", -1);
  await scrub("ArrowRight", 1);
  const whistle = (await cells(page, "changes")).find(([path]) => path === "waiting_for_kick_off");
  assert.deepEqual(whistle, ["waiting_for_kick_off", "false", "true"]);

  await scrub("Shift+ArrowLeft", -60);
  await until(async () => goals(JSON.parse(await page.textContent("#state"))) === 0);
  await until(async () => (await scoreboard()) === 0);
  await shows(page, "#rewound-text", new RegExp(`drops the ${last - frame} later frames for good`));

  await page.locator("#go-on").click();
  const from = frame.toLocaleString("en");
  await shows(page, "#notice", `The loop went on from frame ${from} as branch 1, and dropped ${last - frame} later frames.`);
  await until(async () => (await api("")).frame > frame);
  assert.ok((await api(`/past/${frame}`)).commands.includes("branch 1 starts"));
  assert.deepEqual(problems, []);
});
