// The game's page and the inspector, while their rooms change nodes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { banner, followRing, humans, named, overhear, phone, playing, ringMeets, says, state, withoutOutages } from "./arena-tools.js";
import { assertContrast } from "./contrast.js";
import { startArena, startBrowser, until } from "./harness.js";
import { assertFits, press, shows, startWindows } from "./inspector-harness.js";

// It outlasts each test's nodes, which write to it as they end.
const folder = mkdtempSync(join(tmpdir(), "frameloop-"));
after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
let clusters = 0;

/** Returns what starts a node of a new cluster. */
function newCluster(t, ...common) {
  const file = join(folder, `${++clusters}.db`);
  return Object.assign((...flags) => startArena(t, "--cluster", `sqlite:${file}`, ...common, ...flags), { file });
}

const who = ({ id, team, human }) => ({ id, team, human });
const score = (page) => Promise.all(["#red", "#blue"].map(async (id) => Number(await page.textContent(id))));
const origin = (node) => new URL(node.url).origin;

/** Runs in the page: notes every banner and notice. */
function keepLog() {
  window.log = [];
  for (const part of ["banner", "rewound"].map((id) => document.getElementById(id))) {
    new MutationObserver(() => window.log.push(part.textContent)).observe(part, { childList: true });
  }
}

const isOn = (page, node) =>
  page.waitForFunction((port) => !window.room.reason && new URL(window.room.status.url).port === port, new URL(node.url).port);

test("a player whose node gets SIGTERM goes on, as the same player with the same score", async (t) => {
  const start = newCluster(t);
  const first = await start("--paused");
  // Up to a kick-off, so that no goal falls during the move.
  await until(async () => (await first.ask("advance 1s")) && (await state(first)).waiting_for_kick_off);
  await first.ask("advance 1s", "speed 0.25", "resume");
  const second = await start();
  const { open, problems } = await startBrowser(t);
  const page = await open(`${first.url}?name=Ann`);
  await playing(page);
  await overhear(page);
  await page.evaluate(keepLog);
  const [ann, goals] = [await named(first, "Ann"), await score(page)];
  assert.equal(goals[0] + goals[1], 1);
  await page.keyboard.down("w");

  const signalledAt = Date.now();
  assert.equal(await first.signal("SIGTERM"), 0);
  await isOn(page, second);
  t.diagnostic(`from SIGTERM to a view from the other node: ${Date.now() - signalledAt} ms`);
  assert.deepEqual(await score(page), goals);
  assert.deepEqual((await humans(second)).map(who), [who(ann)]);

  // The key that was held through the move still steers.
  await second.ask("speed 1");
  await until(async () => (await named(second, "Ann")).position.y < -17);
  assert.deepEqual((await page.evaluate(() => window.log)).filter((text) => /Disconnected|back/.test(text)), []);
  assert.equal(await page.getAttribute("#inspector", "href"), `${second.url}inspect/`);

  // The page's own address is dead, so a reload would fail.
  await page.getByRole("link", { name: "new address" }).click();
  await page.waitForURL(`${second.url}?name=Ann`);
  await playing(page);
  assert.deepEqual([(await humans(second)).map(who), withoutOutages(problems)], [[who(ann)], []]);
});

test("on a slow link, a page outlives its node through a rolling deploy, and can still change rooms", async (t) => {
  const start = newCluster(t, "--bots", "0");
  let node = await start("--rooms", "2");
  const { open, problems } = await startBrowser(t);
  const page = await open(`${node.url.replace("127.0.0.1", "localhost")}?name=Ann&lag=200`, phone(390, 844));
  const ann = who(await named(node, "Ann"));
  await overhear(page);
  await page.evaluate(keepLog);
  for (let deploys = 0; deploys < 2; deploys++) {
    const [old, next] = [node, (node = await start())];
    assert.equal(await old.signal("SIGTERM"), 0);
    await isOn(page, next);
    assert.deepEqual((await humans(next)).map(who), [ann]);
  }
  assert.deepEqual(await page.evaluate(() => window.log), []);

  const last = await start("--rooms", "3");
  await page.selectOption("#room", "arena-2");
  await page.selectOption("#room", "arena-3");
  assert.equal((await named(last, "Ann", "arena-3")).human.id, ann.human.id);
  await page.locator(`#inspector[href="${last.url}inspect/"]`).waitFor();
  assert.deepEqual(withoutOutages(problems), []);
});

test("after kill -9 the page says that it is disconnected, finds its room on another node, and says that it went back", async (t) => {
  const start = newCluster(t, "--bots", "0", "--lease", "2s");
  const [first, second] = [await start(), await start()];
  const page = await (await startBrowser(t)).open(`${first.url}?name=Ann`, phone(320, 568));
  await playing(page);
  const { human, team } = await named(first, "Ann");
  await page.evaluate(followRing);
  await page.evaluate(keepLog);

  const killedAt = Date.now();
  await first.signal("SIGKILL");
  await shows(page, "#banner", "Disconnected");
  await shows(page, "#you", new RegExp(`^You play for ${team}`));
  t.diagnostic(`from kill -9 to playing, with a lease of 2 s: ${Date.now() - killedAt} ms`);
  assert.deepEqual((await humans(second)).map((player) => player.human), [human]);
  await page.waitForFunction(() => window.log.some((text) => /went back/i.test(text)));
  await ringMeets(page, second, "Ann");
});

for (const order of [[1, 0], [0, 1]]) {
  test(`a player and a watcher come back when the nodes stop in the order ${order}, and the second starts`, async (t) => {
    const start = newCluster(t, "--bots", "0");
    const [nodes, { open }] = [[await start(), await start()], await startBrowser(t)];
    const pages = [await open(`${nodes[0].url}?name=Ann`), await open(`${nodes[1].url}?name=Bob`)];
    await Promise.all(pages.map(playing));
    const before = who(await named(nodes[0], "Ann"));
    await nodes[order[0]].signal("SIGTERM");
    // Its new client must know what the old one did.
    await pages[1].getByRole("link", { name: "Watch" }).click();
    await says(pages[1], "You are watching");
    await nodes[order[1]].signal("SIGTERM");
    await Promise.all(pages.map((page) => banner(page, "Disconnected")));

    const again = await start("--listen", new URL(nodes[1].url).host);
    await Promise.all([playing(pages[0]), says(pages[1], "You are watching")]);
    assert.deepEqual(who(await named(again, "Ann")), before);
  });
}

test("the page of a room that is set aside gives the cause, and comes back when it is revived", async (t) => {
  const start = newCluster(t, "--bots", "0");
  const first = await start();
  const page = await (await startBrowser(t)).open(`${first.url}?name=Ann`);
  const ann = who(await named(first, "Ann"));
  await first.signal("SIGTERM");
  execFileSync("sqlite3", [start.file, "UPDATE frameloop_matches SET state = 'set aside', problem = 'a bug'"]);

  const again = await start("--listen", new URL(first.url).host);
  await says(page, "the match is marked as set aside");
  await again.ask("revive arena-1");
  await playing(page);
  assert.deepEqual((await humans(again)).map(who), [ann]);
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
  // An advance out of the past would end with two notices, and either could replace the other.
  await page.locator("#step").click();
  await shows(page, "#notice", /^The loop went on from frame/);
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
