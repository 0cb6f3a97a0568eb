// The client's size, and its time to decode 1,000 moving entities beside that of @colyseus/schema: `npm run bench`.

import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";

import { Decoder, Encoder, schema, t } from "@colyseus/schema";
import { buildSync } from "esbuild";

import { programPath } from "../../e2e/programs.js";
import { ViewDecoder } from "./src/view/decoder.js";

const [ENTITIES, VIEWS, ROUNDS] = [1000, 300, 15];

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Of all threads, so the garbage collector counts, and other processes do not. */
function cpuMicros() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** The first message is the whole state, and is not timed. Each decoder ends with the last entity's `x`. */
function time([whole, ...changes], start) {
  const decode = start();
  decode(whole);
  const before = cpuMicros();
  const x = changes.reduce((_, bytes) => decode(bytes), 0);
  return { micros: (cpuMicros() - before) / changes.length, x };
}

/** Each view is made into plain objects too, as a game reads it. */
function own() {
  const decoder = new ViewDecoder();
  return (bytes) => decoder.decode(bytes).json[ENTITIES - 1].x;
}

/** The same motion as `js_fixture motion` has. */
function peerOf(type) {
  Encoder.BUFFER_SIZE = 1 << 20;
  const Entity = schema({ x: t[type](), y: t[type](), health: t.uint8() }, "Entity");
  const State = schema({ entities: t.map(Entity) }, "State");
  const state = new State();
  const encoder = new Encoder(state);
  for (let id = 0; id < ENTITIES; id++) state.entities.set(String(id), Object.assign(new Entity(), { health: 100 }));
  const messages = Array.from({ length: VIEWS }, (_, view) => {
    state.entities.forEach((entity, id) => {
      entity.x = 50 * Math.cos(Number(id) + view / 30);
      entity.y = 50 * Math.sin(Number(id) + view / 30);
    });
    const bytes = Buffer.from(view ? encoder.encode() : encoder.encodeAll());
    encoder.discardChanges();
    return bytes;
  });
  const start = () => {
    const decoder = new Decoder(new State());
    return (bytes) => (decoder.decode(bytes), decoder.state.entities.get(String(ENTITIES - 1)).x);
  };
  return { messages, start };
}

const { outputFiles } = buildSync({ entryPoints: [`${import.meta.dirname}/src/frameloop.js`], bundle: true, minify: true, format: "esm", write: false });
console.log(`minified and gzipped: ${(gzipSync(outputFiles[0].contents).length / 1000).toFixed(1)} kB\n`);

const lines = execFileSync(programPath("js_fixture"), ["motion"], { encoding: "utf8", maxBuffer: 1 << 28 }).trim().split("\n").map((line) => JSON.parse(line));
console.log("| coordinates | this client | @colyseus/schema | ratio |\n| --- | --- | --- | --- |");
for (const [kind, type] of [["Quantized<100>", "float32"], ["f32", "float32"], ["f64", "float64"]]) {
  const messages = lines.filter((line) => line.kind === kind).map(({ bits }) => new Uint8Array(Buffer.from(bits, "hex")));
  const peer = peerOf(type);
  const rounds = Array.from({ length: ROUNDS }, () => [time(messages, own), time(peer.messages, peer.start)]);
  if (rounds.some(([ours, theirs]) => !(Math.abs(ours.x - theirs.x) < 0.01))) throw new Error("the two have decoded different views");
  const [ours, theirs] = [0, 1].map((side) => median(rounds.map((round) => round[side].micros)));
  console.log(`| \`${kind}\` | ${ours.toFixed(0)} µs | ${theirs.toFixed(0)} µs (\`${type}\`) | ${(ours / theirs).toFixed(2)}× |`);
}
