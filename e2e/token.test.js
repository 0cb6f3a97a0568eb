// How the inspector's page gets its token, and where the token does not go.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { startBrowser } from "./harness.js";
import { shows, startDemo } from "./inspector-harness.js";

async function signIn(page, text) {
  await page.locator("#token").fill(text);
  await page.keyboard.press("Enter");
}

test("the printed link opens the page, and its token goes nowhere but into the Authorization header", async (t) => {
  const demo = await startDemo(t, { rooms: 1 });
  const { open, problems } = await startBrowser(t);
  const page = await open("about:blank");
  const requests = [];
  page.on("request", (request) => requests.push([request.url(), { ...request.headers(), authorization: "" }]));
  await page.goto(demo.link);
  await page.locator("#pause").click();
  await shows(page, "#mode", "paused");
  assert.equal(page.url(), `${demo.url}#loop=room-1`);
  await page.reload();
  await shows(page, "#mode", "paused");
  assert.deepEqual(problems, []);

  assert.ok(requests.some(([url]) => url.endsWith("/pause")));
  assert.ok(!JSON.stringify(requests).includes(demo.token));
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  await page.goBack();
  assert.equal(page.url(), "about:blank");
});

test("without the link the page shows nothing and asks, and takes the token or the whole link", async (t) => {
  const demo = await startDemo(t, { rooms: 1 });
  const { open } = await startBrowser(t);
  for (const text of [demo.token, ` ${demo.link} `]) {
    const page = await open(demo.url);
    await shows(page, "#connection", "locked");
    assert.equal(await page.locator("#loops a").count(), 0);
    await signIn(page, "not-the-token");
    await shows(page, "#login-note", /^That token is wrong/);
    await signIn(page, text);
    await shows(page, "#mode", "running");
  }
});

test("after a restart the old token is refused, and the new link works in the same tab", async (t) => {
  const before = await startDemo(t, { rooms: 1 });
  const page = await before.open("room-1");
  before.process.kill();
  await once(before.process, "exit");
  const after = await startDemo(t, { rooms: 1, port: new URL(before.url).port });
  await shows(page, "#login-note", /a new one after each start/);
  await page.goto(after.link);
  await shows(page, "#connection", "live");
  await shows(page, "#mode", "running");
  assert.equal(page.url(), `${after.url}#loop=room-1`);
});
