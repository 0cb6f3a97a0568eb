// The page's prediction of its own player.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Runner } from "../examples/arena/page/prediction.js";

const SIZES = { length: 60, width: 36, goal_width: 12, goal_depth: 3, corner_cut: 4, player_radius: 0.6, ball_radius: 0.4 };
const rounded = (spot) => spot.map((metres) => Math.round(metres * 1000) / 1000 + 0);

/** A paused room, whose client has sent this steering for so many steps since its view. */
function roomAfter(at, steer, steps) {
  const view = { measures: { ...SIZES, run_speed: 9, acceleration: 40 }, me: { at, velocity: [0, 0], step_secs: 1 / 120 } };
  const predict = (part, step) => ({
    get value() {
      return Array.from({ length: steps }).reduce((me) => step(me, steer), part(view));
    },
  });
  return { view, predict, control() {}, status: { isPaused: true, speed: 1 } };
}

test("a key shows in the very next frame, before any step has been sent for it", () => {
  const room = roomAfter([0, 0], [0, 0], 2);
  room.status.isPaused = false;
  assert.deepEqual(rounded(new Runner(room, () => [1, 0]).next(1 / 60)), [0.009, 0]);
});

test("a small correction is eased to, and a kick-off is not", () => {
  const room = roomAfter([0, 0], [1, 0], 27);
  const runner = new Runner(room, () => [1, 0]);
  assert.deepEqual(rounded(runner.next(0)), [1.05, 0]);
  room.view.me.at = [0, 1];
  assert.deepEqual([0, 0.1, 1].map((seconds) => rounded(runner.next(seconds))[1]), [0, 0.632, 1]);
  room.view.me.at = [-20, 0];
  assert.deepEqual(rounded(runner.next(0)), [-18.95, 0]);
});

test("walls stop the player, and a goal's mouth does not", () => {
  const end = (from, steer) => rounded(new Runner(roomAfter(from, steer, 400), () => steer).next(0));
  assert.deepEqual([end([0, 0], [0, -1]), end([20, 10], [1, 0]), end([-20, 0], [-1, 0])], [[0, -17.4], [29.4, 10], [-32.4, 0]]);
  assert.deepEqual(end([22, 10], [1, 1]), [27.576, 15.576]);
});
