// The page's prediction of its own player.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Prediction } from "../examples/arena/page/prediction.js";

const PITCH = { length: 60, width: 36, goal_width: 12, goal_depth: 3, corner_cut: 4, player_radius: 0.6, ball_radius: 0.4 };
const you = (step, at, velocity = [0, 0]) => ({ step, step_secs: 1 / 120, at, velocity });
const rounded = (spot) => spot.map((metres) => Math.round(metres * 1000) / 1000 + 0);

function run(from, steer, steps) {
  const prediction = new Prediction(PITCH, { run_speed: 9, acceleration: 40 });
  prediction.correct(you(0, from));
  for (let step = 1; step <= steps; step++) prediction.sent(step, steer);
  return prediction;
}

test("a key shows in the very next frame, whether or not that has a step", () => {
  assert.deepEqual(rounded(run([0, 0], [1, 0], 2).next(0, [1, 0], 0)), [0.008, 0]);
  assert.deepEqual(rounded(run([0, 0], [0, 0], 2).next(0.5, [1, 0], 0)), [0.001, 0]);
});

test("a server that agrees moves nothing, and one that differs is eased to", () => {
  const prediction = run([0, 0], [1, 0], 27);
  prediction.correct(you(3, [1 / 60, 0], [1, 0]));
  assert.deepEqual(rounded(prediction.next(0, [1, 0], 1)), [1.05, 0]);
  prediction.correct(you(27, [1.05, 1], [9, 0]));
  assert.deepEqual([0, 0.1, 1].map((seconds) => rounded(prediction.next(0, [1, 0], seconds))[1]), [0, 0.632, 1]);
  prediction.correct(you(28, [-20, 0]));
  assert.deepEqual(prediction.next(0, [0, 0], 0), [-20, 0]);
});

test("walls stop the player, and a goal's mouth does not", () => {
  const end = (from, steer) => rounded(run(from, steer, 400).next(0, steer, 0));
  assert.deepEqual([end([0, 0], [0, -1]), end([20, 10], [1, 0]), end([-20, 0], [-1, 0])], [[0, -17.4], [29.4, 10], [-32.4, 0]]);
  assert.deepEqual(end([22, 10], [1, 1]), [27.576, 15.576]);
});
