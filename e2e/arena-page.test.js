// The page, as a player meets it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { crowd, humans, named, overhear, phone, playing, startRelay } from "./arena-tools.js";
import { assertContrast } from "./contrast.js";
import { startArena, startBrowser, tempFolder, until } from "./harness.js";

const banner = (page, hasText) => page.locator("#banner", { hasText }).waitFor();
const says = (page, hasText) => page.locator("#you", { hasText }).waitFor();
const who = ({ id, team, human }) => [id, team, human.id];

/** What sticks out of the screen, or lies on top of something else. */
function misfits() {
  const parts = [...document.querySelectorAll("h1, #room, #name, header a, .scoreboard, canvas, .touch, #you, #figures, #lag")];
  const boxes = parts.map((part) => [part.id || part.className, part.getBoundingClientRect()]).filter(([, box]) => box.width);
  const outside = boxes.filter(([, box]) => box.left < 0 || box.top < 0 || box.right > screen.width || box.bottom > screen.height);
  const cross = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const covered = boxes.filter(([, a]) => boxes.some(([, b]) => a !== b && cross(a, b)));
  return [...outside, ...covered].map(([name]) => name);
}

test("on a phone everything fits, upright and sideways, and two thumbs run and kick", async (t) => {
  const arena = await startArena(t, "--bots", "0", "--rooms", "3");
  const { open, problems } = await startBrowser(t);
  for (const [width, height] of [[390, 844], [568, 320], [844, 390]]) {
    const page = await open(arena.url, phone(width, height));
    await playing(page);
    assert.deepEqual([width, await page.evaluate(misfits), await page.isVisible("#stick")], [width, [], true]);
    await page.close();
  }

  const page = await open(`${arena.url}?name=Thumbs`, phone(320, 568));
  await playing(page);
  assert.deepEqual(await page.evaluate(misfits), []);
  const [screen, sent] = [await page.context().newCDPSession(page), await overhear(page)];
  const [stick, kick] = await Promise.all(["#stick", "#kick"].map((id) => page.locator(id).boundingBox()));
  const thumb = { id: 1, x: stick.x + stick.width / 2, y: stick.y + 5 };
  const touch = (type, ...touchPoints) => screen.send("Input.dispatchTouchEvent", { type, touchPoints });
  await touch("touchStart", thumb);
  await until(async () => (await named(arena, "Thumbs")).position.y < -17);
  await touch("touchStart", thumb, { id: 2, x: kick.x + 40, y: kick.y + 40 });
  await until(async () => (await sent()).some((input) => input.kick && input.y < -0.99));
  await touch("touchEnd");
  await until(async () => (await sent()).at(-1).y === 0);
  assert.deepEqual(problems, []);
});

test("a connection that falls silent is reported and tried again, and the player is the same", async (t) => {
  const arena = await startArena(t, "--bots", "0");
  const [relay, { open }] = [await startRelay(t, arena), await startBrowser(t)];
  const page = await open(`${relay.url}?name=Ann`);
  const before = await named(arena, "Ann");
  await says(page, `You play for ${before.team}`);

  // For longer than the seat is kept.
  relay.isSilent = true;
  await banner(page, "Disconnected");
  await says(page, "nothing comes from the server. Trying again");
  await until(async () => (await humans(arena)).length === 0);
  relay.isSilent = false;
  await says(page, `You play for ${before.team}`);
  assert.deepEqual((await humans(arena)).map((player) => player.human), [before.human]);
});

test("a rename, a reload and a restart keep the player, and a room that is gone is said to be", async (t) => {
  const saves = tempFolder(t);
  const arena = await startArena(t, "--bots", "0", "--rooms", "2", "--save", saves);
  const { open } = await startBrowser(t);
  const page = await open(`${arena.url}?name=Ann&name=Bob`);
  const ann = who(await named(arena, "Ann"));
  await page.fill("#name", "Anna");
  assert.deepEqual(who(await named(arena, "Anna")), ann);
  await arena.ask("pause");
  await page.reload();
  await says(page, `You play for ${ann[1]}`);
  assert.equal(page.url(), `${arena.url}?name=Anna`);
  const other = await open(`${arena.url}?room=arena-2`);
  await says(other, "You play for");

  await arena.quit();
  await banner(page, "Disconnected");
  const again = await startArena(t, "--restore", join(saves, "arena-1.snap"), "--paused", "--listen", new URL(arena.url).host);
  await says(page, `You play for ${ann[1]}`);
  await says(other, "There is no room named “arena-2”");
  await other.getByRole("link", { name: "arena-1" }).click();
  await says(other, "You enter the pitch as soon as the match moves.");
  await again.ask("advance 11s");
  assert.deepEqual((await humans(again)).map((player) => player.human.name), ["Anna", "Player"]);
  assert.deepEqual(who(await named(again, "Anna")), ann);
});

test("the fields give the keys back, and a name is 16 graphemes or the default", async (t) => {
  const arena = await startArena(t, "--bots", "0", "--rooms", "2");
  const { open, problems } = await startBrowser(t);
  const page = await open(`${arena.url}?name=%E2%80%8B`);
  await named(arena, "Player");
  await playing(page);
  const sent = await overhear(page);
  const steers = async (key, y) => {
    await page.keyboard.down(key);
    await until(async () => (await sent()).at(-1)?.y === y);
    await page.keyboard.up(key);
  };
  await page.fill("#name", "👨‍👩‍👧‍👦".repeat(20));
  await page.keyboard.press("Escape");
  await named(arena, "👨‍👩‍👧‍👦".repeat(16));
  await steers("w", -1);
  await page.click("#room");
  await page.keyboard.press("Escape");
  await steers("ArrowDown", 1);
  assert.deepEqual([await page.inputValue("#room"), problems], ["arena-1", []]);
});

test("links lead between playing and watching, and Back leads to the earlier room", async (t) => {
  const arena = await startArena(t, "--bots", "0", "--rooms", "2");
  const { open, problems } = await startBrowser(t);
  const page = await open(`${arena.url}?watch&name=Ann`);
  await says(page, "You are watching.");
  assert.deepEqual([await page.isVisible("#keys"), await page.isVisible("#name"), await humans(arena)], [false, false, []]);
  await page.getByRole("link", { name: "Play" }).click();
  await named(arena, "Ann");
  await page.selectOption("#room", "arena-2");
  await named(arena, "Ann", "arena-2");
  await until(async () => (await humans(arena)).length === 0);
  await page.goBack();
  await named(arena, "Ann");
  await until(async () => (await page.inputValue("#room")) === "arena-1");
  await page.getByRole("link", { name: "Watch" }).click();
  await until(async () => (await humans(arena)).length === 0);
  assert.deepEqual(problems, []);

  await page.goto(`${arena.url}?room=nope`);
  await banner(page, "No such room");
  await page.locator("#rooms a").first().waitFor();
  assert.deepEqual([await page.locator("#rooms a").allTextContents(), await humans(arena)], [["arena-1", "arena-2"], []]);
});

test("a match that stands still has a banner, and takes no kick", async (t) => {
  const arena = await startArena(t, "--bots", "0");
  const page = await (await startBrowser(t)).open(arena.url);
  await playing(page);
  const sent = await overhear(page);
  for (const [stop, text, go] of [["pause", "Paused", "resume"], ["speed 0", "speed 0", "speed 1"]]) {
    await arena.ask(stop);
    await banner(page, text);
    await assertContrast(page, 20);
    await page.keyboard.press("Space");
    const { steps } = await arena.ask(go);
    await until(async () => (await sent()).at(-1)?.step > steps.physics + 60);
  }
  assert.deepEqual((await sent()).filter((input) => input.kick), []);
  await until(async () => (await page.keyboard.press("Space"), (await sent()).some((input) => input.kick)));
});

test("a full server gives the reason, and a full room a place once there is one", async (t) => {
  const arena = await startArena(t, "--bots", "0", "--paused");
  const [players, watchers] = [await crowd(t, arena, 255), await crowd(t, arena, 257)];
  const page = await (await startBrowser(t)).open(arena.url);
  await says(page, "the server is full");
  watchers();
  await says(page, "The match is full");
  players();
  await says(page, "You enter the pitch as soon as the match moves.");
});
