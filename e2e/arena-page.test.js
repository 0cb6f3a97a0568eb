// The page, as a player meets it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { banner, crowd, humans, named, overhear, phone, playing, runs, says, startRelay } from "./arena-tools.js";
import { assertContrast } from "./contrast.js";
import { startArena, startBrowser, tempFolder, until } from "./harness.js";

const who = ({ id, team, human }) => [id, team, human.id];

/** What sticks out of the screen, or lies on top of something else. */
function misfits() {
  const parts = [...document.querySelectorAll("h1, #room, #name, header a, .scoreboard, .news > *, canvas, .touch, #you, #figures, #lag")];
  const boxes = parts.map((part) => [part.id || part.className, part.getBoundingClientRect()]).filter(([, box]) => box.width);
  const outside = boxes.filter(([, box]) => box.left < 0 || box.top < 0 || box.right > innerWidth || box.bottom > innerHeight);
  const cross = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const covered = boxes.filter(([, a]) => boxes.some(([, b]) => a !== b && cross(a, b)));
  const isControl = (name) => ["room", "name", "role", "inspector", "lag"].includes(name);
  const small = boxes.filter(([name, box]) => navigator.maxTouchPoints && isControl(name) && Math.min(box.width, box.height) < 44);
  const clipped = parts.filter((part) => part.tagName === "A" && part.scrollWidth > part.clientWidth).map((part) => [part.id]);
  return [...outside, ...covered, ...small, ...clipped].map(([name]) => name);
}

test("the speed, the last goal and the notices are whole at every width, and hide nothing", async (t) => {
  const arena = await startArena(t, "--paused", "--rooms", "3");
  const { open } = await startBrowser(t);
  await arena.ask("advance 90s", "speed 0.25", "advance 12s");
  const desk = (width) => ({ viewport: { width, height: 700 } });
  for (const options of [phone(320, 568), phone(390, 844), phone(568, 320), desk(920), desk(1280)]) {
    const page = await open(arena.url, options);
    await banner(page, "Paused");
    await arena.ask("rewind 1");
    await page.locator("#rewound", { hasText: "Went back 12.0 s" }).waitFor();
    const [pace, goal] = await Promise.all(["#pace", "#last-goal"].map((id) => page.locator(id).innerText()));
    assert.deepEqual([options.viewport, pace, goal.slice(0, 9), await page.evaluate(misfits)], [options.viewport, "speed ×0.25", "Last goal", []]);
    await page.close();
    await arena.ask("rewind 2");
  }
});

test("a long name at the edge of a phone's pitch is whole", async (t) => {
  const arena = await startArena(t, "--bots", "0");
  const page = await (await startBrowser(t)).open(`${arena.url}?name=${"W".repeat(16)}`, phone(320, 568));
  await page.evaluate(() => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (text, x, ...rest) {
      window.leftEdge = x - this.measureText(text).width / 2;
      fillText.call(this, text, x, ...rest);
    };
  });
  await playing(page);
  await page.keyboard.down("a");
  await until(async () => (await named(arena, "W".repeat(16))).position.x < -27);
  const edge = await page.evaluate(() => window.leftEdge);
  assert.ok(edge >= 0 && edge < 10, String(edge));
});

test("no key sticks when a menu or a list has swallowed its release", async (t) => {
  const arena = await startArena(t, "--bots", "0");
  const page = await (await startBrowser(t)).open(`${arena.url}?name=Ann`);
  await playing(page);
  // The player then needs 8 s to reach the wall, however slow the test is to open a menu.
  await arena.ask("speed 0.25");
  const openers = [() => page.dispatchEvent("#pitch", "contextmenu"), () => page.click("#lag"), () => page.focus("#name")];
  for (const [index, openMenu] of openers.entries()) {
    const [key, way] = (await named(arena, "Ann")).position.y > 0 ? ["KeyW", -1] : ["KeyS", 1];
    await page.dispatchEvent("body", "keydown", { code: key });
    await runs(arena, "Ann", way);
    await openMenu();
    await runs(arena, "Ann", 0);
    assert.ok(Math.abs((await named(arena, "Ann")).position.y) < 17.3, `it ran on to the wall after opener ${index}`);
    await page.keyboard.press("Escape");
  }
});

test("a page that has slept, as on a laptop, plays on as the same player", async (t) => {
  const arena = await startArena(t, "--bots", "0");
  const page = await (await startBrowser(t)).open(`${arena.url}?name=Ann`);
  await playing(page);
  const [before, tab] = [await named(arena, "Ann"), await page.context().newCDPSession(page)];
  await tab.send("Debugger.enable");
  await tab.send("Debugger.pause");
  await until(async () => (await (await arena.inspect("../metrics")).text()).includes("frameloop_net_connections 0"));
  await tab.send("Debugger.resume");
  await page.keyboard.down("w");
  await runs(arena, "Ann", -1);
  assert.deepEqual((await humans(arena)).map(who), [who(before)]);
});

test("a second tab with the same secret takes the player, and the first watches until it asks for it back", async (t) => {
  const arena = await startArena(t, "--bots", "0");
  const { open } = await startBrowser(t);
  const url = `${arena.url}?name=Ann#player=${"a".repeat(32)}`;
  const first = await open(url);
  await playing(first);
  const second = await open(url);
  await says(first, "Your player is now in another tab");
  await playing(second);
  await first.getByRole("link", { name: "Play" }).click();
  await says(second, "Your player is now in another tab");
  assert.deepEqual([(await humans(arena)).length, first.url()], [1, `${arena.url}?name=Ann`]);
});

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
  const screen = await page.context().newCDPSession(page);
  await overhear(page);
  const [stick, kick] = await Promise.all(["#stick", "#kick"].map((id) => page.locator(id).boundingBox()));
  const thumb = { id: 1, x: stick.x + stick.width / 2, y: stick.y + 5 };
  const touch = (type, ...touchPoints) => screen.send("Input.dispatchTouchEvent", { type, touchPoints });
  await touch("touchStart", thumb);
  await until(async () => (await named(arena, "Thumbs")).position.y < -17);
  await touch("touchStart", thumb, { id: 2, x: kick.x + 40, y: kick.y + 40 });
  await page.waitForFunction(() => window.kicks === 1);
  await touch("touchEnd");
  await page.waitForFunction(() => document.getElementById("stick").style.getPropertyValue("--y") === "0");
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
  await says(page, "the server has been silent for 5 s. Trying again");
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
  const steers = async (key, y) => {
    await page.keyboard.down(key);
    await runs(arena, "👨‍👩‍👧‍👦".repeat(16), y);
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
  await overhear(page);
  for (const [stop, text, go] of [["pause", "Paused", "resume"], ["speed 0", "speed 0", "speed 1"]]) {
    await arena.ask(stop);
    await banner(page, text);
    await assertContrast(page, 20);
    await page.keyboard.press("Space");
    await arena.ask(go);
    await page.locator("#banner").waitFor({ state: "hidden" });
  }
  await page.keyboard.press("Space");
  assert.equal(await page.evaluate(() => window.kicks), 1);
});

test("a full server gives the reason, and a full room a place once there is one", async (t) => {
  const arena = await startArena(t, "--bots", "0", "--paused");
  const [players, watchers] = [await crowd(t, arena, 255, true), await crowd(t, arena, 257, false)];
  const page = await (await startBrowser(t)).open(arena.url);
  await says(page, "the server has as many connections as it takes");
  await watchers();
  await says(page, "The match is full");
  await players();
  await says(page, "You enter the pitch as soon as the match moves.");
});
