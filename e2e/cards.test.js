// Two people play Briscola by sharing a link, one of them on a small phone.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { becomes, startBrowser, tempFolder, until } from "./harness.js";
import { shows } from "./inspector-harness.js";
import { programPath } from "./programs.js";

const PHONE = { viewport: { width: 320, height: 568 }, hasTouch: true, isMobile: true };

async function startCards(t, database, host = "127.0.0.1:0") {
  const server = spawn(programPath("cards"), ["--listen", host, "--database", database], { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => server.kill("SIGKILL"));
  let log = "";
  server.stdout.on("data", (text) => (log += text));
  const url = await until(() => log.match(/play at (\S+)\n/)?.[1]);
  const restart = async (signal) => {
    server.kill(signal);
    await once(server, "exit");
    return startCards(t, database, new URL(url).host);
  };
  return { url, restart };
}

async function sit(page, name) {
  await page.locator("#name").fill(name);
  await page.locator("#sit").click();
  return page;
}

const cardsIn = (page, id) => page.locator(`#${id} .card`).evaluateAll((cards) => cards.map((card) => card.ariaLabel));
const seen = (pages) => Promise.all(pages.map(async (page) => [await cardsIn(page, "hand"), await cardsIn(page, "trick"), await page.textContent("#my-points")]));

async function playCards(pages, count) {
  for (let played = 0; played < count; played++) {
    const playable = (page) => page.locator('#hand [aria-disabled="false"]');
    const page = await until(async () => pages[(await Promise.all(pages.map((page) => playable(page).count()))).findIndex(Boolean)]);
    const card = await playable(page).first().getAttribute("aria-label");
    await playable(page).first().dispatchEvent("click");
    for (const page of pages) await page.locator(`#trick [aria-label="${card}"]`).waitFor({ state: "attached" });
  }
}

test("a match goes on through a reload, a restart and a kill, and is paid once", async (t) => {
  let cards = await startCards(t, join(tempFolder(t), "cards.db"));
  const { open, problems } = await startBrowser(t);
  const ann = await sit(await open(cards.url), "Ann");
  await shows(ann, "#invite h1", "Waiting for a second player");
  const link = await ann.inputValue("#link");
  const bob = await sit(await open(link, PHONE), "<b>WWWWWWWWWWWWWWWWW");
  const pages = [ann, bob];
  await shows(ann, "#their-name", "<b>WWWWWWWWWWWWWWWWW");
  await shows(await sit(await open(link), "Eve"), "#verdict", "Two others are playing at this table");

  await playCards(pages, 1);
  await bob.locator("#hand button").first().tap();
  await shows(ann, "#trick-note", /took the trick$/);
  await playCards(pages, 3);
  const spill = () => [document.documentElement.scrollWidth - innerWidth, document.documentElement.scrollHeight - innerHeight];
  assert.deepEqual([await bob.evaluate(spill), await bob.evaluate(() => innerWidth)], [[0, 0], 320]);
  assert.ok((await bob.locator("#hand button").first().boundingBox()).width >= 44);
  assert.deepEqual(problems, []);

  const before = await seen(pages);
  cards = await cards.restart("SIGINT");
  await bob.reload();
  await bob.locator("#felt").waitFor();
  await becomes(() => seen(pages), before);

  await playCards(pages, 4);
  // Longer than the time between two checkpoints.
  await sleep(2000);
  const beforeKill = await seen(pages);
  cards = await cards.restart("SIGKILL");
  await ann.locator("#banner").waitFor();
  for (const page of pages) await page.locator("#banner").waitFor({ state: "hidden" });
  assert.deepEqual(await seen(pages), beforeKill);

  await playCards(pages, 31);
  const result = await shows(ann, "#entries", /^Ann took \d+ points, wins (\d+) coins, and has \1\. /);
  await shows(bob, "#entries", result);
  await cards.restart("SIGINT");
  await ann.reload();
  await shows(ann, "#entries", result);
  await shows(ann, "#verdict", /has won$|^A draw$/);
});
