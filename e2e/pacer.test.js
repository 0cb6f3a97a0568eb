// The JavaScript client's pacer, against what the Rust one answers to the same calls.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { Pacer } from "../clients/js/src/pacer/pacer.js";
import { programPath } from "./programs.js";

const options = { encoding: "utf8", maxBuffer: 1 << 26 };
const output = execFileSync(programPath("js_fixture"), ["pacer"], options);
const stories = new Map(output.trim().split("\n").map((line) => JSON.parse(line)).map(({ story, calls }) => [story, calls]));
const timings = (story) => stories.get(story).flatMap((call) => call.timings);

for (const [story, calls] of stories) {
  test(`the script gives the same steps as Rust: ${story}`, () => {
    const pacer = new Pacer();
    for (const { now, timings, due, position, lead, round_trip } of calls) {
      for (const timing of timings) pacer.observe(now, timing);
      assert.deepEqual([now, pacer.due(now), pacer.position(now) ?? null], [now, due, position]);
      // Rust rounds these two to a nanosecond.
      for (const [own, theirs] of [[pacer.lead(), lead], [pacer.roundTrip(), round_trip]]) {
        assert.ok(theirs === null ? own === undefined : Math.abs(own - theirs) < 1e-9, `${own}, not ${theirs}, at ${now}`);
      }
    }
    assert.ok(calls.at(-1).due[1] > 1000, "the story is too short to show anything");
  });
}

test("the stories take the turns that they are named for", () => {
  const all = (story, field) => [...new Set(timings(story).map((timing) => timing[field]))].sort((a, b) => a - b);
  assert.deepEqual(all("Pause", "rate"), [0, 120]);
  assert.deepEqual(all("Speed", "rate"), [60, 120, 300]);
  assert.equal(all("NewBranch", "branch").length, 2);
  assert.deepEqual([all("FreshServer", "branch").length, all("FreshServer", "clock").length], [1, 2]);
  assert.equal(Math.round(timings("Overload").at(-1).rate), 71);
  assert.ok(timings("Loss").length < timings("Jitter").length);
  for (const story of ["Pause", "ServerStall", "ClockLeaps", "SlowerDownlink"]) {
    assert.ok(stories.get(story).slice(50).some((call) => call.position === null), story);
  }
});

test("a timing that no server can have made is ignored", () => {
  const [good] = timings("Jitter");
  for (const bad of [{ rate: -1 }, { rate: 1e11 }, { rate: NaN }, { beyond: 1e16 }, { step: 2 ** 62 }]) {
    const pacer = new Pacer();
    pacer.observe(0, { ...good, ...bad });
    assert.deepEqual([pacer.due(0.1), pacer.position(0.1)], [[1, 1], undefined]);
  }
});
