// The inspector's page, as an operator uses it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { assertContrast } from "./contrast.js";
import { until } from "./harness.js";
import { assertFits, cells, press, shows, startDemo } from "./inspector-harness.js";

async function advanceBy(page, delta) {
  await page.locator("#delta").fill(delta);
  await page.locator("#advance").click();
}

const focused = (page) => page.evaluate(() => document.activeElement.title || document.activeElement.id);
const listed = (page) => page.locator("#loops a").evaluateAll((links) => links.map((link) => link.title));

test("commands that wait for a long advance are shown, and an interrupt frees them with a plain notice", async (t) => {
  const demo = await startDemo(t, { exhibits: ["mill"] });
  const page = await demo.open("mill");
  await page.locator("#pause").click();
  await advanceBy(page, "1000h");
  await shows(page, "#activity", /^advancing to 1000:/);
  for (let clicks = 0; clicks < 8; clicks++) await page.locator("#resume").click();
  await shows(page, "#waiting-list", /^advance by 1000h \(\d+ s\) ?resume ×8 \(\d+ s\)$/);
  await shows(page, "#state-note", "Not current: the loop is in an advance.");
  await shows(page, "#connection", "live");
  await assertContrast(page);

  await page.locator("#interrupt").click();
  await shows(page, "#notice", /^The advance was interrupted at [\d:.]+\.$/);
  await shows(page, "#mode", "running");
  await page.locator("#waiting").waitFor({ state: "hidden" });
  assert.equal(await page.locator(".notice.bad:visible").count(), 0);
});

test("six windows all work, while each of them has a command waiting", async (t) => {
  const demo = await startDemo(t, { exhibits: ["mill"] });
  await demo.api("mill/pause", {});
  const windows = [];
  while (windows.length < 6) windows.push(await demo.open("mill"));
  for (const page of windows) await advanceBy(page, "1000h");
  for (const page of windows) await shows(page, "#waiting-list", /^advance by 1000h ×6 /);

  await windows[5].locator("#interrupt").click();
  for (const page of windows) await shows(page, "#notice", /^The advance was interrupted/);
  await windows[0].locator("#resume").click();
  for (const page of windows) await shows(page, "#mode", "running");
});

test("a schedule at 1,000,000 Hz is warned of, named as the cause even after a reload, and undone", async (t) => {
  const demo = await startDemo(t, { exhibits: ["mill"] });
  const page = await demo.open("mill");
  await shows(page, "#readout", /^Frame \d\d+/);
  await page.selectOption("#rate-target", "wheel");
  await page.locator("#rate").fill("1000000");
  await press(page, "Enter");
  const cause = /A step of “wheel” takes [\d.]+ .s, so at 1,000,000 Hz the loop needs [\d:.]+( s)? for each second\./;
  await shows(page, "#warning-text", cause);
  assert.equal((await demo.api("mill")).schedules[0].rate, "120 Hz");
  await assertContrast(page);

  await page.locator("#set-anyway").click();
  await shows(page, "#trouble-text", new RegExp(`^Overloaded\\. ${cause.source}`));
  await assertContrast(page);
  await page.reload();
  await shows(page, "#trouble-text", /^Overloaded\. .*“wheel”.*1,000,000/);
  await shows(page, "#undo", "Set “wheel” to 120 Hz");
  await page.locator("#undo").click();
  await page.locator("#trouble").waitFor({ state: "hidden" });
  await until(async () => (await demo.api("mill")).schedules[0].rate === "120 Hz");
  assert.equal(await page.locator("#refusal").isVisible(), false);
});

test("costs are sorted, and an advance by an hour is kept apart from them", async (t) => {
  const demo = await startDemo(t, { exhibits: ["mill"] });
  await demo.api("mill/rate", { schedule: "wheel", rate: 2 });
  const page = await demo.open("mill");
  const names = async () => (await cells(page, "systems")).map(([name]) => name);
  await until(async () => (await names())[0] === "sweep");
  await page.locator("#pause").click();
  const { frame } = await until(async () => {
    const status = await demo.api("mill");
    return status.paused && status;
  });
  await shows(page, "#readout", new RegExp(`^Frame ${frame.toLocaleString("en")} `));
  const means = async () => [await page.textContent("#cost"), (await cells(page, "systems")).map((row) => row.slice(0, 4))];
  const before = await means();

  await advanceBy(page, "1h");
  await shows(page, "#costs-note", /^last advance: frame [\d,]+, 1:00:00\.000 in [\d.]+ m?s$/);
  assert.deepEqual(await means(), before);
  await page.locator("#sort-advance").click();
  assert.equal((await names())[0], "grind");
  await page.locator("#sort-place").click();
  assert.deepEqual(await names(), ["open sluice", "grind", "ring", "sweep"]);
  await page.locator("#sort-name").click();
  assert.deepEqual(await names(), ["grind", "open sluice", "ring", "sweep"]);
});

test("the state says that it is held while text is selected, and then goes on", async (t) => {
  const page = await (await startDemo(t, { rooms: 1 })).open("room-1");
  await shows(page, "#state", /^\d+$/);
  await page.locator("#state").selectText();
  await shows(page, "#state-note", /^Held still while text is selected/);
  const held = await page.textContent("#state");
  assert.equal(await page.evaluate(() => getSelection().toString().trim()), held);
  await page.locator("#name").click();
  await until(async () => Number(await page.textContent("#state")) > Number(held));
  await page.locator("#state-note").waitFor({ state: "hidden" });
});

test("Esc clears the search and its filter, and Enter opens the match", async (t) => {
  const page = await (await startDemo(t, { rooms: 12 })).open("room-1");
  await press(page, "/", "1");
  await shows(page, "#range", "1–4 of 4");
  await press(page, "Escape");
  await shows(page, "#range", "1–12 of 12");
  assert.equal(await page.inputValue("#search"), "");
  await press(page, "/", "m", "-", "7", "Enter");
  await shows(page, "#name", "room-7");
  await press(page, "Space");
  await shows(page, "#mode", "paused");
});

test("a rate that is typed before its schedule is chosen is kept", async (t) => {
  const demo = await startDemo(t, { exhibits: ["mill"] });
  const page = await demo.open("mill");
  await page.locator("#rate").fill("25");
  await page.selectOption("#rate-target", "bell");
  await page.locator("#set-rate").click();
  await until(async () => (await page.inputValue("#rate")) === "25 Hz");
  const { rate, schedules } = await demo.api("mill");
  assert.deepEqual([rate, ...schedules.map((schedule) => schedule.rate)], ["60 Hz", "120 Hz", "25 Hz"]);
});

test("the focus stays with its loop while the list changes, and with a button that goes off", async (t) => {
  const demo = await startDemo(t, { rooms: 5 });
  for (const room of [3, 5]) await demo.api(`room-${room}/pause`, {});
  const page = await demo.open("room-3");
  await page.locator("#only-paused").click();
  await shows(page, "#range", "1–2 of 2");
  await page.locator('#loops a[title="room-3"]').focus();
  for (const room of [1, 2]) await demo.api(`room-${room}/pause`, {});
  await shows(page, "#range", "1–4 of 4");
  assert.equal(await focused(page), "room-3");

  await demo.api("room-3/resume", {});
  await shows(page, '#loops a[title="room-3"]', "room-3 no longer in this list");
  assert.equal(await focused(page), "room-3");
  await press(page, "j");
  await shows(page, "#name", "room-5");
  assert.deepEqual([await focused(page), await listed(page)], ["room-5", ["room-1", "room-2", "room-5"]]);

  await page.locator("#resume").focus();
  await press(page, "Enter");
  await shows(page, "#mode", "running");
  assert.equal(await page.evaluate(() => document.activeElement.id), "resume");
});

test("each press of a key counts, however quick", async (t) => {
  const demo = await startDemo(t, { rooms: 60 });
  const page = await demo.open("room-49");
  // Answers that are slow to come make every press overtake the one before.
  await page.route(/\/(speed|pause|advance)$/, (route) => setTimeout(() => route.continue(), 60));
  await press(page, "]", "]", "[", "]", "]", "]", "]");
  await shows(page, "#elapsed-note", "at speed 32");

  await demo.api("room-49/speed", { speed: 1 / 64 });
  await shows(page, "#elapsed-note", "at speed 0.015625");
  await press(page, "[");
  await shows(page, "#mode", "frozen");
  await press(page, "[");
  await shows(page, "#notice", /^The speed is 0 already/);
  await press(page, "]", "]");
  await shows(page, "#elapsed-note", "at speed 0.03125");

  await press(page, "Space");
  await shows(page, "#mode", "paused");
  const { frame } = await demo.api("room-49");
  await press(page, ".", ".", ".", ".");
  await shows(page, "#frame", (frame + 4).toLocaleString("en"));

  await press(page, "j", "j", "j", "j");
  await shows(page, "#name", "room-53");
  await shows(page, "#range", "51–60 of 60");
});

test("a bad delta is refused in plain words", async (t) => {
  const page = await (await startDemo(t, { rooms: 1 })).open("room-1");
  await page.locator("#pause").click();
  await advanceBy(page, "5 parsecs");
  const cause = '"parsecs" is not a unit, as ns, us, ms, s, m and h are (write it like "100ms" or "1.5s")';
  await shows(page, "#refusal", `Could not advance: the delta "5 parsecs" is not a duration: ${cause}.`);
  await assertContrast(page);
  await press(page, "?");
  await assertContrast(page);
});

test("a loop is marked as stale while its server is silent or gone, and is live again when it is back", async (t) => {
  const demo = await startDemo(t, { rooms: 2 });
  const page = await demo.open("room-1");
  demo.process.kill("SIGSTOP");
  await shows(page, "#mode", "stale");
  demo.process.kill("SIGCONT");
  await shows(page, "#mode", "running");

  demo.process.kill();
  await once(demo.process, "exit");
  await shows(page, "#mode", "stale");
  await shows(page, "#activity", "running when last seen");
  await shows(page, "#offline", /^No connection: the server does not answer\. All of this is stale: it is from \d/);
  assert.deepEqual([await page.title(), await page.isEnabled("#pause")], ["(stale) room-1 · frameloop", false]);
  await assertContrast(page);

  await startDemo(t, { rooms: 2, port: new URL(demo.url).port, token: demo.token });
  await shows(page, "#mode", "running");
  await shows(page, "#connection", "live");
});

test("a loop that a fault ended keeps its costs, names the fault and takes no command", async (t) => {
  const demo = await startDemo(t, { exhibits: ["bank"] });
  const page = await demo.open("bank");
  await page.locator("#resume").click();
  await shows(page, "#fault", 'Fault: system "audit" (stage Late, frame 30) failed: the books are off by <i>one</i>');
  await shows(page, "#mode", "ended");
  assert.deepEqual((await cells(page, "systems")).map(([name]) => name), ["audit"]);
  assert.equal(await page.locator('#controls button:not([aria-disabled="true"])').count(), 0);

  await page.reload();
  await shows(page, "#ended", "This loop has ended. This is how it stood.");
  await shows(page, "#state-note", "The state cannot be read once the loop has ended.");
  await shows(page, "#loops a", /^bank faulted /);
  await assertContrast(page);
});

test("a loop whose gate is shut says why it stands still, and an abandoned one that its match goes on", async (t) => {
  const demo = await startDemo(t, { exhibits: ["vault", "wreck"] });
  const page = await demo.open("vault");
  await shows(page, "#gated", /^Gated: no frame can start/);
  await shows(page, "#count-unhealthy", "1");
  await page.locator("#pause").click();
  await until(() => page.isEnabled("#resume"));
  assert.deepEqual([await page.textContent("#mode"), await page.isEnabled("#step")], ["gated", false]);
  await assertContrast(page);

  await page.locator('#loops a[title="wreck"]').click();
  await shows(page, "#mode", "running");
  assert.equal(await page.isVisible("#gated"), false);
  await page.locator("#pause").click();
  await shows(page, "#ended", /^This loop was abandoned, and its match goes on elsewhere from an earlier point/);
});

test("a stalled loop points to the neighbour that blocks its thread, and the others go on", async (t) => {
  const demo = await startDemo(t, { rooms: 1, exhibits: ["archive"] });
  const page = await demo.open("lobby");
  const blame = /^Stalled: its frame is .+ overdue\. “archive” is stuck in system "save" \(stage After\) for .+, and may be/;
  await shows(page, "#trouble-text", blame);
  await assertContrast(page);
  await page.locator("#suspect").click();
  await shows(page, "#trouble-text", /^No progress: the loop is in system "save"/);
  await page.locator("#pause").click();
  await shows(page, "#refusal", /^Could not pause: the loop is stuck .* so nothing was sent to it\.$/);
  await page.locator('#loops a[title="room-1"]').click();
  await shows(page, "#name", "room-1");
  await page.locator("#pause").click();
  await shows(page, "#mode", "paused");
});

test("names of 256 bytes stay text, fit at any width and can be commanded", async (t) => {
  const demo = await startDemo(t, { exhibits: ["long"] });
  const page = await demo.open();
  await shows(page, "#name", "<b>/long?#".padEnd(256, "W"));
  await shows(page, "#readout", /scheduleW/);
  await page.selectOption("#rate-target", { index: 1 });
  await page.locator("#rate").fill("5");
  await press(page, "Enter");
  await until(async () => (await cells(page, "schedules"))[0][1] === "5 Hz");
  await assertFits(page);
});

test("of a state of several megabytes the start is shown, and kept current", async (t) => {
  const demo = await startDemo(t, { exhibits: ["atlas"] });
  assert.match((await demo.api("atlas/state")).error, /over 1048576 bytes/);
  const page = await demo.open("atlas");
  await shows(page, "#state-note", "Only the first 100,000 bytes of this large state are shown.");
  await page.locator("#pause").click();
  await shows(page, "#mode", "paused");
  const steps = (await demo.api("atlas")).schedules[0].steps;
  const start = `{\n  "visits": ${steps},\n  "tiles": [\n    0,\n    2654435761,\n`;
  await until(() => page.locator("#state").evaluate((view, text) => view.textContent.startsWith(text), start));
  await assertFits(page);
});

test("each seat shows every outcome, under a player number that is not rounded", async (t) => {
  const demo = await startDemo(t, { exhibits: ["pitch"] });
  const page = await demo.open("pitch");
  const outcomes = ["fresh", "late", "repeated", "missing", "stale", "replaced", "refused"];
  const seats = async () => (await demo.api("pitch/seats")).seats;
  await until(async () => (await seats()).some((seat) => outcomes.every((outcome) => seat[outcome] > 0)));
  await page.locator("#pause").click();
  await shows(page, "#mode", "paused");
  await until(async () => {
    const counted = (await seats()).map((seat) => outcomes.map((outcome) => seat[outcome].toLocaleString("en")));
    return String((await cells(page, "seats")).map((row) => row.slice(6))) === String(counted);
  });
  const rows = await cells(page, "seats");
  assert.deepEqual(rows.map(([player, , held]) => [player, held]), [["7", "yes"], ["9", "no"], ["18446744073709551614", "yes"]]);
  assert.equal(rows[1][5], "100.0%");
  assert.deepEqual((await cells(page, "ports"))[1].slice(0, 3), ["controls", "step input", "3 / 8"]);
  await page.locator("#worst-first").check();
  await until(async () => (await cells(page, "seats"))[0][0] === "9");
  await assertContrast(page);
  await assertFits(page);
});

test("a loop whose saves fail says so in the list and on its page, until one lands", async (t) => {
  const demo = await startDemo(t, { rooms: 1, exhibits: ["ledger"] });
  await until(async () => (await demo.api("ledger")).save_error);
  const { saved_frame, save_error } = await demo.api("ledger/pause", {});
  const page = await demo.open("ledger");
  await shows(page, "#condition", "unsaved");
  await shows(page, "#unsaved", `Not saved: ${save_error}`);
  await shows(page, "#saved", String(saved_frame ?? "none"));
  await shows(page, "#count-unhealthy", "1");
  assert.match(await page.locator("#loops a").first().textContent(), /unsaved.*not saved/);
  await assertContrast(page);
  await assertFits(page);

  const { frame } = await demo.api("ledger/advance", { frames: 600 });
  await shows(page, "#saved", String(frame));
  await page.locator("#unsaved").waitFor({ state: "hidden" });
  await shows(page, "#count-unhealthy", "0");

  const other = await demo.open("room-1");
  assert.equal(await other.locator("#saves").isVisible(), false);
});

test("an idle loop shows none of the costs of a server that has gone", async (t) => {
  const demo = await startDemo(t, { exhibits: ["bank"] });
  const page = await demo.open("bank");
  await demo.api("bank/advance", { frames: 5 });
  await shows(page, "#readout", /^Frame 5/);
  demo.process.kill();
  await once(demo.process, "exit");
  await shows(page, "#connection", "offline");
  await startDemo(t, { exhibits: ["bank"], port: new URL(demo.url).port, token: demo.token });
  await shows(page, "#frame", "0");
  assert.doesNotMatch(await page.textContent("#readout"), /Frame 5/);
});

test("an advance is followed through a gap in the network, and a lost command is said to be unknown", async (t) => {
  const demo = await startDemo(t, { exhibits: ["mill"] });
  await demo.api("mill/pause", {});
  const page = await demo.open("mill");
  await advanceBy(page, "1000h");
  await shows(page, "#waiting-list", /^advance by 1000h/);
  let lost = 0;
  await page.route("**/api/**", (route) => ((lost += Number(route.request().url().includes("tickets"))), route.abort()));
  await until(() => lost >= 3);
  await page.unroute("**/api/**");
  await demo.api("mill/interrupt", {});
  await shows(page, "#notice", /^The advance was interrupted/);

  await shows(page, "#connection", "live");
  await page.route("**/advance", (route) => route.abort());
  await advanceBy(page, "1s");
  await shows(page, "#refusal", "The outcome of the command to advance is unknown: the server does not answer.");
});

test("numbers that could be misread are refused, and a warning is about what is in the field", async (t) => {
  const demo = await startDemo(t, { exhibits: ["mill"] });
  const page = await demo.open("mill");
  await shows(page, "#readout", /^Frame \d\d+/);
  const set = async (field, text) => page.locator(field).fill(text).then(() => press(page, "Enter"));
  await set("#speed", "0x10");
  await shows(page, "#refusal", "The speed must be a number from 0 to 10,000.");
  await set("#speed", "0.0000000001");
  await shows(page, "#refusal", /the slowest above 0 is 0\.000001\.$/);
  assert.equal((await demo.api("mill")).speed, 1);

  await set("#rate", "1000000");
  await shows(page, "#warning-text", /^A frame takes about .* at 1,000,000 Hz the loop needs/);
  await page.locator("#rate").fill("900000");
  await page.locator("#set-anyway").click();
  await shows(page, "#warning-text", /at 900,000 Hz/);
  await page.locator("#rate").fill("240");
  await page.locator("#set-anyway").click();
  await shows(page, "#frame-note", "at 240 Hz");
  assert.equal(await page.locator("#warning").isVisible(), false);
});

test("while the server is silent, another loop's link does not show the old loop", async (t) => {
  const demo = await startDemo(t, { rooms: 2 });
  const page = await demo.open("room-1");
  await shows(page, '#loops a[title="room-2"]', /running/);
  demo.process.kill("SIGSTOP");
  await page.locator('#loops a[title="room-2"]').click();
  await shows(page, "#empty-title", "room-2");
  assert.equal(await page.locator("#detail").isVisible(), false);
  demo.process.kill("SIGCONT");
  await shows(page, "#name", "room-2");
});
