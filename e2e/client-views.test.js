// The JavaScript client's reading of views and events, against what the Rust side writes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { readEvent } from "../clients/js/src/event.js";
import { integer, shortest, stringify } from "../clients/js/src/json.js";
import { Route } from "../clients/js/src/route.js";
import { blend } from "../clients/js/src/view/blend.js";
import { ViewDecoder } from "../clients/js/src/view/decoder.js";
import { ANGLE, Container, DISCRETE, LIST, MAP, QUANTIZED, STRUCT, TELEPORTS, TUPLE, UNSIGNED } from "../clients/js/src/view/node.js";
import { programPath } from "./programs.js";

const output = execFileSync(programPath("js_fixture"), ["vectors"], { encoding: "utf8", maxBuffer: 1 << 28 });
const vectors = output.trim().split("\n").map((line) => JSON.parse(line));
const bytes = (hex) => new Uint8Array(Buffer.from(hex, "hex"));

/** As `JSON.parse`, without rounding a long integer. */
function parse(json) {
  const marked = json.replace(/(?<=[[,:])-?\d{16,}(?=[\],}])/g, '{"$integer":"$&"}');
  return JSON.parse(marked, (_, value) => (typeof value?.$integer === "string" ? integer(BigInt(value.$integer)) : value));
}

function* seeds() {
  for (let start = 0; start < vectors.length; start += 20) yield vectors.slice(start, start + 20);
}

test("every view reads as its JSON would, and stays so while later ones come", () => {
  assert.equal(vectors.length, 8000);
  for (const views of seeds()) {
    const decoder = new ViewDecoder();
    const decoded = views.map(({ bits }) => decoder.decode(bytes(bits)));
    views.forEach(({ seed, json }, index) => assert.deepEqual(decoded[index].json, parse(json), `seed ${seed}, view ${index}`));
  }
});

test("every event reads as its JSON would", () => {
  for (const { seed, event, json } of vectors) assert.deepEqual(readEvent(bytes(event)), parse(json), `seed ${seed}`);
});

test("a view that is cut off is refused, and one that is damaged is refused or is some view", () => {
  let refused = 0;
  for (const [first, second] of seeds()) {
    const after = (damaged) => {
      const decoder = new ViewDecoder();
      decoder.decode(bytes(first.bits));
      return decoder.decode(damaged).json;
    };
    const whole = bytes(second.bits);
    assert.throws(() => after(whole.subarray(0, -1)), /a damaged view/);
    assert.throws(() => readEvent(bytes(second.event).subarray(0, -1)), /cut off/);
    for (let bit = 0; bit < Math.min(64, 8 * whole.length); bit++) {
      try {
        after(whole.map((byte, index) => (index === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte)));
      } catch {
        refused += 1;
      }
    }
  }
  assert.ok(refused > 2000, String(refused));
});

test("an f32 is its shortest decimal, and nothing is lost", () => {
  const decimals = [0.1, 1e-45, 3.4028235e38, 16777216, -2.5e-7, 1024.0312, 0, -0, Infinity, NaN];
  assert.deepEqual(decimals.map((x) => shortest(Math.fround(x))), decimals);
});

test("what is sent is JSON with whole integers, and what JSON lacks is refused", () => {
  assert.equal(stringify({ id: 2n ** 64n - 1n, none: undefined, list: new Uint8Array([1]), map: new Map([[1, "\ud800"]]) }), '{"id":18446744073709551615,"list":[1],"map":{"1":"\ufffd"}}');
  assert.throws(() => stringify({ x: NaN }), /NaN cannot be sent/);
  assert.throws(() => stringify([() => {}]), /a function cannot be sent/);
});

test("smoothing moves numbers that have an identity, and takes angles the short way", () => {
  const number = (x) => ({ kind: QUANTIZED, json: x });
  const holding = (kind, ...items) => new Container(kind, items, [], 0).refresh();
  const named = (kind, fields) => new Container(kind, Object.values(fields), Object.keys(fields), 0).refresh();
  const jumper = (x, jumps) => named(STRUCT, { x: number(x), jumps: holding(TELEPORTS, { kind: UNSIGNED, json: jumps }) });
  const view = (x, turn, players) => {
    const node = named(STRUCT, {
      pair: holding(TUPLE, number(x)),
      list: holding(LIST, number(x)),
      price: holding(DISCRETE, number(x)),
      count: { kind: UNSIGNED, json: x },
      turn: holding(ANGLE, number(turn)),
      players: named(MAP, players),
    });
    return { node, json: node.json };
  };
  const from = view(0, 3, { gone: jumper(0, 0), runs: jumper(0, 0), jumps: jumper(0, 0) });
  const { turn, ...rest } = blend(from, view(8, -3, { runs: jumper(8, 0), jumps: jumper(8, 1), new: jumper(8, 0) }), 0.5);
  assert.ok(Math.abs(turn - Math.PI) < 1e-9, String(turn));
  const players = { gone: { x: 0, jumps: 0 }, runs: { x: 4, jumps: 0 }, jumps: { x: 0, jumps: 0 } };
  assert.deepEqual(rest, { pair: [4], list: [0], price: 0, count: 0, players });
});

test("two views are smoothed as they were, whatever has come since", () => {
  const decoder = new ViewDecoder();
  // The example of the wire format, in which x is 1.0, 1.1, 1.2 and 1.2.
  const [first, second, third, fourth] = ["1e78037968e368d220e76832", "9f29", "7f01", "03"].map((hex) => decoder.decode(bytes(hex)));
  assert.deepEqual([blend(first, second, 0.5), blend(second, third, 0.5)], [{ x: 1.05, y: 0 }, { x: 1.15, y: 0 }]);
  assert.equal(blend(third, fourth, 0.5), third.json);
});

test("a node's address takes what it lacks from the first URL, never leaves TLS, and is not forgotten", () => {
  const route = new Route("https://a/play?x=1");
  route.learn(["b:81", "https://c/2/play", "http://plain", "ftp://d", "no address"]);
  assert.deepEqual(route.nodes, ["wss://b:81/play?x=1", "wss://c/2/play", "wss://a/play?x=1"]);
  assert.equal(route.redirect("ws://plain"), undefined);
  route.learn([]);
  const tried = Array.from({ length: 3 }, () => (route.fail(false), route.current));
  assert.deepEqual(tried.sort(), ["wss://a/play?x=1", "wss://b:81/play?x=1", "wss://c/2/play"]);
});
