// The game's page and the inspector, while their rooms change nodes.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { followRing, humans, named, playing, ringMeets, state } from "./arena-tools.js";
import { assertContrast } from "./contrast.js";
import { startArena, startBrowser, until } from "./harness.js";
import { assertFits, press, shows, startWindows } from "./inspector-harness.js";

// It outlasts each test's nodes, which write to it as they end.
const folder = mkdtempSync(join(tmpdir(), "frameloop-"));
after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
let clusters = 0;

/** Returns what starts a node of a new cluster. */
function newCluster(t, ...common) {
  const database = `sqlite:${join(folder, `${++clusters}.db`)}`;
  return (...flags) => startArena(t, "--cluster", database, ...common, ...flags);
}

const who = ({ id, team, human }) => ({ id, team, human });
const score = (page) => Promise.all(["#red", "#blue"].map(async (id) => Number(await page.textContent(id))));
const origin = (node) => new URL(node.url).origin;

/** Runs in the page: notes when each connection has its first view and first sends an input, and every banner. */
function keepLog() {
  const log = (window.log = { links: {}, banners: [] });
  const { send } = WebSocket.prototype;
  WebSocket.prototype.send = function (text) {
    const link = (log.links[new URL(this.url).host] ??= {});
    if (JSON.parse(text).type === "input") link.inputAt ??= Date.now();
    this.onmessage = ((hear) => (event) => {
      const update = JSON.parse(event.data);
      if (update.type === "you") link.playerAt ??= Date.now();
      if (update.type === "view") [link.firstView, link.lastView] = [link.firstView ?? update, update];
      hear(event);
    })((this.hear ??= this.onmessage));
    send.call(this, text);
  };
  const banner = document.getElementById("banner");
  new MutationObserver(() => log.banners.push(banner.textContent)).observe(banner, { childList: true });
}

const logOf = (page, node) => page.evaluate((host) => window.log.links[host], new URL(node.url).host);

test("a player whose node gets SIGTERM goes on within a second, as the same player with the same score", async (t) => {
  const start = newCluster(t);
  const first = await start("--paused");
  // Up to a kick-off, so that no goal falls during the move.
  await until(async () => (await first.ask("advance 1s")) && (await state(first)).waiting_for_kick_off);
  await first.ask("advance 1s", "speed 0.25", "resume");
  const second = await start();
  const { open, problems } = await startBrowser(t);
  const page = await open(`${first.url}?name=Ann`);
  await playing(page);
  await page.evaluate(keepLog);
  const [ann, goals] = [await named(first, "Ann"), await score(page)];
  assert.equal(goals[0] + goals[1], 1);
  await page.keyboard.down("w");
  await until(async () => (await logOf(page, first))?.lastView);

  const signalledAt = Date.now();
  assert.equal(await first.signal("SIGTERM"), 0);
  await until(async () => (await logOf(page, second))?.inputAt && (await logOf(page, second)).playerAt);
  const [before, { inputAt, playerAt, firstView }] = [await logOf(page, first), await logOf(page, second)];
  const gapMs = Math.max(inputAt, playerAt) - signalledAt;
  t.diagnostic(`from SIGTERM to seeing the player and sending inputs: ${gapMs} ms`);
  assert.ok(gapMs < 1000, `${gapMs} ms`);
  assert.deepEqual([firstView.score, await score(page)], [before.lastView.score, goals]);
  assert.ok(firstView.time >= before.lastView.time);
  assert.deepEqual((await humans(second)).map(who), [who(ann)]);

  // The key that was held through the move still steers.
  await second.ask("speed 1");
  await until(async () => (await named(second, "Ann")).position.y < -17);
  assert.ok(!(await page.evaluate(() => window.log.banners)).includes("Disconnected"));
  assert.equal(await page.getAttribute("#inspector", "href"), `${second.url}inspect/`);
  assert.deepEqual(problems, []);
});

test("on a slow link, a page outlives its node through a rolling deploy, and can still change rooms", async (t) => {
  const start = newCluster(t, "--bots", "0");
  let node = await start("--rooms", "2");
  const { open, problems } = await startBrowser(t);
  const page = await open(`${node.url.replace("127.0.0.1", "localhost")}?name=Ann&lag=200`);
  const ann = who(await named(node, "Ann"));
  await page.evaluate(keepLog);
  for (let deploys = 0; deploys < 2; deploys++) {
    const [old, next] = [node, (node = await start())];
    assert.equal(await old.signal("SIGTERM"), 0);
    await until(async () => (await logOf(page, next))?.inputAt);
    assert.deepEqual((await humans(next)).map(who), [ann]);
  }
  assert.deepEqual(await page.evaluate(() => window.log.banners), []);

  const last = await start("--rooms", "3");
  await page.selectOption("#room", "arena-2");
  await page.selectOption("#room", "arena-3");
  assert.equal((await named(last, "Ann", "arena-3")).human.id, ann.human.id);
  assert.equal(await page.getAttribute("#inspector", "href"), `${last.url}inspect/`);
  assert.deepEqual(problems, []);
});

test("after kill -9 the page says that it is disconnected, and finds its room on another node", async (t) => {
  const start = newCluster(t, "--bots", "0", "--lease", "2s");
  const [first, second] = [await start(), await start()];
  const page = await (await startBrowser(t)).open(`${first.url}?name=Ann`);
  await playing(page);
  const { human, team } = await named(first, "Ann");
  await page.evaluate(followRing);

  const killedAt = Date.now();
  await first.signal("SIGKILL");
  await shows(page, "#banner", "Disconnected");
  await shows(page, "#you", new RegExp(`^You play for ${team}`));
  t.diagnostic(`from kill -9 to playing, with a lease of 2 s: ${Date.now() - killedAt} ms`);
  assert.deepEqual((await humans(second)).map((player) => player.human), [human]);
  await ringMeets(page, second, "Ann");
});

test("a page is sent to the node that has its room, and plays again after a restart of all nodes", async (t) => {
  const start = newCluster(t, "--bots", "0");
  const [first, second, { open }] = [await start(), await start(), await startBrowser(t)];
  const [home, away] = [await open(`${first.url}?name=Ann`), await open(`${second.url}?name=Bob`)];
  const [ann] = [who(await named(first, "Ann")), await named(first, "Bob")];
  await second.signal("SIGTERM");
  await first.signal("SIGTERM");
  await shows(home, "#banner", "Disconnected");

  const again = await start("--listen", new URL(first.url).host);
  await shows(home, "#you", new RegExp(`^You play for ${ann.team}`));
  assert.deepEqual((await humans(again)).filter(({ human }) => human.name === "Ann").map(who), [ann]);
  // No node is left that knows the other page's origin.
  await away.waitForURL(`${again.url}?name=Bob`);
  await playing(away);
  await away.goto(`${again.url}?room=arena-2`);
  await shows(away, "#banner", "No such room");
});

test("a match whose node cannot renew its lease says that it waits", async (t) => {
  const arena = await startArena(t, "--bots", "0");
  const page = await (await startBrowser(t)).open("about:blank");
  // The Rust tests show that a node sends this.
  const sockets = [];
  await page.routeWebSocket(/\/ws\?/, (socket) => sockets.push(socket) && socket.connectToServer());
  await page.goto(arena.url);
  await playing(page);
  const pace = { type: "pace", paused: false, speed: 1, rate: 60 };
  sockets[0].send(JSON.stringify({ ...pace, gated: true }));
  await shows(page, "#banner", "Waiting for the server");
  await shows(page, "#you", /lost touch with its cluster/);
  sockets[0].send(JSON.stringify(pace));
  await page.locator("#banner").waitFor({ state: "hidden" });
});

test("the inspector lists every loop with its node, scrubs one on another, and follows it here", async (t) => {
  const start = newCluster(t, "--lease", "4s");
  const [first, second, third] = [await start(), await start("--rooms", "2"), await start("--rooms", "3")];
  const page = await (await startWindows(t))(`${second.inspector}&loop=arena-1`);
  for (const [index, node] of [first, second, third].entries()) {
    await shows(page, `#loops a[title="arena-${index + 1}"]`, new RegExp(` on ${origin(node)}$`));
  }
  await shows(page, "#node", `on ${origin(first)}`);
  await shows(page, "#state", /"ball"/);
  await page.locator("#pause").click();
  await shows(page, "#mode", "paused");
  const { frame } = await first.ask();
  await press(page, "ArrowLeft", "ArrowLeft");
  await shows(page, "#frame-title", `Frame ${(frame - 2).toLocaleString("en")}`);
  await shows(page, "#changes-note", /values?$|^nothing$/);
  await page.locator("#delta").fill("100h");
  await page.locator("#advance").click();
  await shows(page, "#waiting-list", /^advance by 100h/);
  await page.locator("#interrupt").click();
  await shows(page, "#notice", /^The advance was interrupted/);

  await third.signal("SIGKILL");
  await shows(page, "#missing", new RegExp(`^The loops on ${origin(third)} are not listed`));
  await assertContrast(page);
  await assertFits(page);
  await page.locator("#missing").waitFor({ state: "hidden" });

  await first.signal("SIGTERM");
  await shows(page, "#node", `on ${origin(second)}`);
  await shows(page, "#range", "1–3 of 3");
  await page.locator("#resume").click();
  await shows(page, "#mode", "running");
});
