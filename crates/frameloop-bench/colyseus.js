// @colyseus/schema at the work of src/trial/net/views.rs. It takes that scene and the seconds to run, and prints its readings.

import { Encoder, StateView, schema, t } from "@colyseus/schema";

const { entities, viewers, seen, moving, turns, is_exact } = JSON.parse(process.argv[2]);
const seconds = Number(process.argv[3]);

const STRIDE = 5 / 30;
const HEADINGS = 1021;
const VIEWS_EACH_WAY = 300;

// Its smallest encoding that keeps centimetres.
const number = () => (is_exact ? t.float32() : t.quantized({ min: 0, max: 655.35, bits: 16 }));
const Entity = schema({ x: number(), y: number() }, "Entity");
const State = schema({ entities: viewers > 1 ? t.map(Entity).view() : t.map(Entity) }, "State");

Encoder.BUFFER_SIZE = 4 << 20;
const state = new State();
const encoder = new Encoder(state);
const strides = Array.from({ length: HEADINGS }, () => Math.random() * 2 * Math.PI).map((heading) => ({
  x: Math.cos(heading) * STRIDE,
  y: Math.sin(heading) * STRIDE,
}));
const bodies = Array.from({ length: entities }, (_, id) => {
  const body = { x: 100 + Math.random() * 100, y: 100 + Math.random() * 100, shown: new Entity() };
  body.shown.x = body.x;
  body.shown.y = body.y;
  state.entities.set(String(id), body.shown);
  return body;
});
const views = Array.from({ length: viewers > 1 ? viewers : 0 }, (_, viewer) => {
  const view = new StateView();
  const first = Math.floor((viewer * (entities - seen)) / viewers);
  for (const body of bodies.slice(first, first + seen)) view.add(body.shown);
  return view;
});

/** Moves the bodies, encodes all views, and returns their bytes. */
function round(count) {
  const way = Math.floor(count / VIEWS_EACH_WAY) % 2 ? -1 : 1;
  for (let id = 0; id < entities; id += entities / moving) {
    const body = bodies[id];
    const stride = strides[(id + (turns ? count * 37 : 0)) % HEADINGS];
    body.shown.x = body.x += stride.x * way;
    body.shown.y = body.y += stride.y * way;
  }
  const it = { offset: 0 };
  const shared = encoder.encode(it).length;
  const sharedOffset = it.offset;
  let bytes = views.length ? 0 : shared;
  for (const view of views) bytes += encoder.encodeView(view, sharedOffset, it).length;
  encoder.discardChanges();
  return bytes;
}

// The compiler needs its time.
let count = 0;
for (const until = performance.now() + 1000; performance.now() < until; ) round(count++);

const started = performance.now();
let rounds = 0;
let bytes = 0;
do bytes += round(count + rounds++);
while (performance.now() - started < seconds * 1000);
const round_us = ((performance.now() - started) * 1000) / rounds;
console.log(JSON.stringify({ round_us, entity_bytes: bytes / rounds / viewers / seen, view_bytes: bytes / rounds / viewers }));
