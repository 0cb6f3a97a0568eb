// The inspector's scrubber, on the demo's pitch: its first shot goes in at frame 60, whatever the keepers do.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { assertContrast } from "./contrast.js";
import { becomes, until } from "./harness.js";
import { assertFits, cells, press, shows, startDemo } from "./inspector-harness.js";

/** Pauses the pitch at frame 600 of a branch whose every frame is one step. */
async function startPitch(t, options) {
  const demo = await startDemo(t, { exhibits: ["pitch"], ...options });
  await demo.api("pitch/pause", {});
  await demo.api("pitch/rewind", { frame: 0 });
  const { branch = 0 } = await demo.api("pitch/advance", { frames: 600 });
  return { demo, branch, page: await demo.open("pitch") };
}

const state = async (page) => JSON.parse((await page.textContent("#state")) || "{}");
const ownChanges = async (page) => (await cells(page, "changes")).filter(([path]) => !path.startsWith("keepers"));

/** Drags between two places, each a share of the element's width. */
async function drag(page, selector, from, to) {
  const { x, y, width, height } = await page.locator(selector).boundingBox();
  await page.mouse.move(x + width * from, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + width * to, y + height / 2, { steps: 12 });
  await page.mouse.up();
}

test("the keys step to a goal, and show its state, its changes, its inputs and its commands", async (t) => {
  const { demo, page } = await startPitch(t);
  await press(page, ...Array(9).fill("Shift+ArrowLeft"), "ArrowLeft", "ArrowLeft", "ArrowRight", "ArrowRight");
  await shows(page, "#frame-title", "Frame 60");
  await shows(page, "#changes-note", /values$/);
  await becomes(() => ownChanges(page), [["conceded", "0", "1"], ["ball.aim", "30", "-14"], ["ball.to_go", "1", "60"]]);
  await until(async () => (await state(page)).conceded === 1);
  await shows(page, "#values-note", /values$/);
  // The keepers play in real time, so what they had sent for this step depends on where the pause fell.
  const { values } = await demo.api("pitch/past/60");
  assert.deepEqual(values.map(({ player }) => player).filter((player) => player !== "9"), ["7", "18446744073709551614"]);
  await becomes(() => cells(page, "values"), values.map(({ player, control, text }) => ["controls", "60", player, control, text ?? "–"]));
  await assertContrast(page);
  await assertFits(page);

  await page.locator("#frame-back").click();
  await until(async () => (await state(page)).conceded === 0);
  await page.locator("#scrub").focus();
  await press(page, "Home");
  await shows(page, "#changes-note", "Not known: the frame before this one is not kept.");
  await press(page, "End");
  await shows(page, "#frame", "600");
  await page.locator("#rewound").waitFor({ state: "hidden" });
  await press(page, "]");
  await shows(page, "#commands", /set_speed\(2\)$/);
});

test("going on says beforehand and afterwards, in every window, how many frames it drops", async (t) => {
  const { demo, branch, page } = await startPitch(t);
  const other = await demo.open("pitch");
  await page.locator("#scrub").fill("450");
  for (const window of [page, other]) {
    await shows(window, "#rewound-text", /^Rewound to frame 450\. .* drops the 150 later frames for good\.$/);
    await shows(window, "#resume", "Resume from here");
  }
  await page.locator("#to-latest").press("Enter");
  await shows(other, "#frame", "600");
  assert.equal(await page.evaluate(() => document.activeElement.id), "scrub");
  assert.equal((await demo.api("pitch")).branch ?? 0, branch);

  await page.locator("#scrub").fill("500");
  await shows(page, "#changes-note", /values?$/);
  await shows(other, "#frame", "500");
  await other.locator("#compare").click();
  await shows(other, "#changes-note", /values?$/);
  await shows(page, "#frame", "500");
  await other.locator("#go-on").click();
  for (const window of [page, other]) {
    await shows(window, "#notice", `The loop went on from frame 500 as branch ${branch + 1}, and dropped 100 later frames.`);
    await shows(window, "#mode", "running");
    await shows(window, "#resume", "Resume");
  }
});

test("a resume that is pressed during a slow scrub goes on from the frame that was asked for", async (t) => {
  const { demo, branch, page } = await startPitch(t);
  await page.route(/\/rewind$/, (route) => setTimeout(() => route.continue(), 150));
  await press(page, ...Array(7).fill("ArrowLeft"), "Space");
  await shows(page, "#mode", "running");
  assert.ok((await demo.api("pitch/past/593")).commands.includes(`branch ${branch + 1} starts`));
  assert.equal(await page.locator("#refusal").isVisible(), false);
});

test("dragging the slider pauses a running loop, and the timeline can be dragged only once it is paused", async (t) => {
  const { demo, page } = await startPitch(t);
  await page.locator("#resume").click();
  await shows(page, "#mode", "running");
  const { frame: start } = await demo.api("pitch");
  await drag(page, "#timeline", 0.9, 0.5);
  await until(async () => (await demo.api("pitch")).frame > start + 60);

  await drag(page, "#scrub", 0.99, 0.25);
  await shows(page, "#changes-note", /values?$/);
  const { paused, frame, past } = await demo.api("pitch");
  assert.deepEqual([paused, frame], [true, Number(await page.inputValue("#scrub"))]);
  assert.ok(frame < past.last / 3, `frame ${frame} of ${past.last}`);

  await drag(page, "#timeline", 0.5, 1.02);
  await shows(page, "#frame", past.last.toLocaleString("en"));
  await page.locator("#rewound").waitFor({ state: "hidden" });
});

test("an input's text stays text, and the past downloads with the token", async (t) => {
  const token = "0123456789abcdef";
  const demo = await startDemo(t, { exhibits: ["pitch"], token });
  await until(async () => (await demo.api("pitch")).frame > 1);
  await demo.api("pitch/pause", {});
  const page = await demo.open("pitch");
  await page.locator("#scrub").fill("1");
  await until(async () => String((await cells(page, "values"))[0]) === 'shouts,1,–,input,"<b>Mine!</b>"');
  await until(async () => (await cells(page, "changes")).some((row) => String(row) === 'last_shout,"","<b>Mine!</b>"'));

  const [download] = await Promise.all([page.waitForEvent("download"), page.locator("#download").click()]);
  const served = await fetch(`${demo.url}api/loops/pitch/past`, { headers: { authorization: `Bearer ${token}` } });
  assert.equal(download.suggestedFilename(), "pitch.past.rec");
  assert.deepEqual(readFileSync(await download.path()), Buffer.from(await served.arrayBuffer()));
});

test("a loop that keeps no past has no scrubber, and the arrow keys say why", async (t) => {
  const page = await (await startDemo(t, { rooms: 1 })).open("room-1");
  await press(page, "ArrowLeft");
  await shows(page, "#notice", /^This loop keeps no past/);
  await shows(page, "#mode", "running");
  assert.equal(await page.locator("#scrubber").isVisible(), false);
});

test("nothing moves under the pointer on a small screen, and a setting that is set already drops nothing", async (t) => {
  const { demo, branch, page } = await startPitch(t);
  await page.setViewportSize({ width: 1366, height: 768 });
  await page.locator("#speed").fill("fast");
  await press(page, "Enter", "Escape");
  await shows(page, "#refusal", /^The speed must be/);
  const back = page.locator("#frame-back");
  await back.hover();
  const place = await back.boundingBox();
  for (const frame of [599, 598, 597]) {
    await page.mouse.click(place.x + place.width / 2, place.y + place.height / 2);
    await shows(page, "#frame-title", `Frame ${frame}`);
    await shows(page, "#changes-note", /values?$/);
    assert.deepEqual(await back.boundingBox(), place);
  }

  await Promise.all([page.waitForResponse("**/speed"), press(page, "1")]);
  const status = await demo.api("pitch");
  assert.deepEqual([status.branch ?? 0, status.past.last], [branch, 600]);
});

test("no cell of Seats is cut at 1,280 px", async (t) => {
  const { page } = await startPitch(t);
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.locator("#seats tr").first().waitFor();
  const cut = (all) => all.filter((cell) => cell.scrollWidth > cell.clientWidth).map((cell) => cell.textContent);
  assert.deepEqual(await page.locator("#seats-panel :is(th, td)").evaluateAll(cut), []);
});
