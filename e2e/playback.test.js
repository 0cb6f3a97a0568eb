// The page's interpolation, against a ball that rolls at one metre a simulated second.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Playback } from "../examples/arena/page/playback.js";

const view = (time, x = time) => ({ time, score: { red: 0, blue: 0 }, clock: 0, goal: false, ball: [x, 0], players: [] });

/** Where the ball is drawn in each display frame. Views come 30 times a second, except while `isPaused`. */
function watch({ speed, displayHz, seconds, isPaused = () => false }) {
  const playback = new Playback();
  const drawn = [];
  let [time, views] = [0, 0];
  for (let frame = 0; frame < seconds * displayHz; frame++) {
    for (; views / 30 <= frame / displayHz; views++) {
      playback.pace = { paused: isPaused(views / 30), speed, rate: 60 };
      if (!playback.pace.paused) playback.add(view((time += speed / 30)));
    }
    drawn.push(playback.next(1 / displayHz).ball[0]);
  }
  // Each move, as a multiple of what the speed calls for.
  return { drawn, moves: drawn.slice(1).map((x, frame) => ((x - drawn[frame]) * displayHz) / speed) };
}

for (const speed of [0.25, 1, 4]) {
  for (const displayHz of [50, 60, 144]) {
    test(`at speed ${speed} on a ${displayHz} Hz display, the ball moves evenly in every frame`, () => {
      for (const move of watch({ speed, displayHz, seconds: 4 }).moves.slice(displayHz)) {
        assert.ok(Math.abs(move - 1) < 0.1, `a move of ${move}`);
      }
    });
  }
}

test("a pause comes to rest on the last view, and neither it nor the resume jumps", () => {
  const { drawn, moves } = watch({ speed: 1, displayHz: 144, seconds: 4, isPaused: (at) => at >= 1 && at < 3 });
  assert.ok(Math.abs(drawn[2 * 144] - 1) < 1e-9);
  assert.ok(moves.every((move) => move >= 0 && move < 1.1));
  assert.ok(drawn.at(-1) > 1.85);
});

test("a ball that is put elsewhere is never drawn on the way there", () => {
  const playback = new Playback();
  playback.add(view(0, 30));
  playback.next(0);
  playback.add(view(1 / 30, 0));
  const drawn = Array.from({ length: 100 }, () => playback.next(1 / 144).ball[0]);
  assert.deepEqual([...new Set(drawn)], [30, 0]);
});

test("a long advance is shown at once", () => {
  const playback = new Playback();
  playback.pace = { paused: true, speed: 1, rate: 60 };
  playback.add(view(0));
  playback.next(0);
  playback.add(view(10));
  assert.deepEqual(playback.next(1 / 60).ball, [10, 0]);
});
