// The JavaScript client, against a real server.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect as dial, createServer } from "node:net";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Room, connect } from "../clients/js/src/frameloop.js";
import { startArena, startBrowser, tempFolder, until } from "./harness.js";
import { programPath } from "./programs.js";

async function startTrack(t, port = 0) {
  const server = spawn(programPath("js_fixture"), ["serve", String(port)], { stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => server.kill("SIGKILL"));
  const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const host = (await lines.next()).value;
  const ask = async (line) => server.stdin.write(`${line}\n`) && Number((await lines.next()).value);
  const url = `ws://${host}/play`;
  return { server, host, port: Number(host.split(":")[1]), url, ask, enter: (token, via = url) => enter(t, via, token) };
}

/** `states` lists those that the client has been in. */
async function enter(t, url, token) {
  const room = new Room(url, { room: "track", token });
  t.after(() => room.close());
  room.states = [];
  room.onState((state) => room.states.at(-1) === state || room.states.push(state));
  await room.ready;
  return room;
}

/** Delays each direction. `cut` drops the present connections. */
async function startProxy(t, port, delayMs) {
  const sockets = new Set();
  const proxy = createServer((near) => {
    const far = dial(port, "127.0.0.1");
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from.setNoDelay());
      from.on("data", (data) => setTimeout(() => to.write(data), delayMs));
      from.on("close", () => setTimeout(() => to.destroy(), delayMs)).on("error", () => {});
    }
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const cut = () => sockets.forEach((socket) => socket.destroy());
  t.after(() => (proxy.close(), cut()));
  return { url: `ws://127.0.0.1:${proxy.address().port}/play`, cut };
}

test("a player with a 64-bit number runs, talks in any JSON, and leaves", async (t) => {
  const track = await startTrack(t);
  const [red, watcher] = [await track.enter("18446744073709551615"), await track.enter("watch")];
  assert.deepEqual([red.player, watcher.player, red.name, red.states], [2n ** 64n - 1n, undefined, "track", ["connecting", "playing"]]);
  red.control(() => 0.7);
  await until(() => watcher.view.runners[red.player] > 0.2);

  const said = ["Nothing", { Count: 2n ** 53n + 1n }, { Point: { x: 0.1, labels: { 7: "é" } } }];
  for (const message of said) red.send("say", message);
  await until(() => watcher.view.said === 3);
  const heard = [];
  watcher.on("said", (event) => heard.push(event));
  await until(() => heard.length === 3);
  assert.deepEqual(heard, said);

  assert.throws(() => red.send("sing"), /no input named "sing" \(offered: say, shoot\)/);
  assert.throws(() => red.on("sung", () => {}), /no output named "sung"/);
  assert.throws(() => red.send("say", "x".repeat(20_000)), /the limit is 16384/);
  await red.leave();
  await until(() => Object.keys(watcher.view.runners).length === 0);
  assert.throws(() => red.send("say", "Nothing"), { state: "over" });
});

test("each way of ending is told apart, with its reason", async (t) => {
  const track = await startTrack(t);
  await assert.rejects(track.enter("a guess"), { state: "refused", message: "that token is unknown" });
  await assert.rejects(connect(`ws://${track.host}/nothing`), { state: "failed", message: /^could not connect: ws:.*nothing cannot be reached$/ });
  await assert.rejects(connect(track.url, { token: () => Promise.reject(new Error("no token today")) }), { message: /no token today/ });
  const [first, second, third] = [await track.enter("1"), await track.enter("1"), await track.enter("2")];
  assert.equal((await first.ended).state, "replaced");

  third.send("say", { Count: "many" });
  assert.match((await third.ended).message, /invalid type: string "many", expected u64/);
  await track.ask("stop");
  assert.deepEqual([(await second.ended).state, second.states], ["over", ["connecting", "playing", "over"]]);
});

test("messages and events arrive once and in order, through cut connections and a deploy", async (t) => {
  const track = await startTrack(t);
  const proxy = await startProxy(t, track.port, 10);
  let tokens = 0;
  const room = await track.enter(async () => ((tokens += 1), "1"), proxy.url);
  const heard = [];
  room.on("said", ({ Count }) => heard.push(Count), () => heard.push("missed"));
  const all = Array.from({ length: 300 }, (_, number) => number);
  for (const number of all) {
    room.send("say", { Count: number });
    if (number % 70 === 69) proxy.cut();
    if (number === 100) await until(() => room.state === "playing").then(() => track.ask("deploy 100"));
    await sleep(3);
  }
  // Events do not wait for the next view.
  await until(() => heard.length >= all.length && room.view.said >= all.length);
  assert.deepEqual([heard, room.view.said, room.status.timesGoneBack], [all, 300, 0]);
  assert.ok(tokens >= 3 && room.states.includes("lost") && room.states.includes("moving"), `${tokens}: ${room.states}`);
});

test("a backlog for an input whose handler does not run holds up no other input", async (t) => {
  const track = await startTrack(t);
  const room = await track.enter("1");
  await track.ask("speed 0");
  await until(() => room.status.speed === 0);
  for (let shots = 0; shots < 1024; shots++) room.send("shoot", null);
  await until(() => room.status.waitingMessages === 1024 - 8);
  room.send("say", { Count: 1 });
  await until(() => room.view.said === 1 && room.status.waitingMessages === 1024 - 8);

  await track.ask("deploy 100");
  await track.ask("speed 4");
  await until(() => room.status.waitingMessages === 0);
  assert.deepEqual([room.view.said, room.status.droppedMessages], [1, 0]);
});

test("a pause, a slow match, a rewind, a silent server and a crash are each a state", async (t) => {
  const track = await startTrack(t);
  const room = await track.enter("1");
  room.control(1);
  await until(() => room.view.runners[1] > 0.6);
  const reaches = async (state, line) => (line && (await track.ask(line)), until(() => room.state === state));
  await reaches("slowed", "speed 0.25");
  await reaches("paused", "pause");
  const before = room.view.runners[1];
  await reaches("gone back", "back 20");
  assert.ok(room.view.runners[1] < before);
  await track.ask("speed 1");
  await reaches("playing", "resume");
  await until(() => room.view.runners[1] > before);
  assert.equal(room.status.timesGoneBack, 1);

  track.server.kill("SIGSTOP");
  await reaches("lost");
  assert.equal(room.reason, "the server has been silent for 5 s");
  track.server.kill("SIGKILL");
  await once(track.server, "exit");
  await startTrack(t, track.port);
  await reaches("gone back");
  await until(() => room.view.runners[1] > 0.1 && room.state === "playing");
  assert.deepEqual([room.status.timesGoneBack, room.reason], [2, ""]);
});

test("a match that is scrubbed forward within its past has gone back once", async (t) => {
  const track = await startTrack(t);
  const room = await track.enter("1");
  await until(() => room.status.elapsed > 0.5);
  const shown = async (command) => {
    const before = room.status.elapsed;
    await track.ask(command);
    await until(() => room.status.elapsed !== before);
  };
  await track.ask("pause");
  await until(() => room.state === "paused");
  await sleep(100);
  for (const command of ["back 20", "back -10", "resume"]) await shown(command);
  assert.equal(room.status.timesGoneBack, 1);
});

test("at 200 ms of round trip a prediction comes true, a shot has its step, and the smoothed view is late", async (t) => {
  const track = await startTrack(t);
  const room = await track.enter("1", (await startProxy(t, track.port, 100)).url);
  room.control(() => 3);
  const me = room.predict((view) => view.runners[1], (x, speed) => x + speed / 60);
  const predicted = new Map();
  const errors = [];
  room.onView((view) => {
    if (predicted.has(room.status.step)) errors.push(Math.abs(view.runners[1] - predicted.get(room.status.step)));
  });
  await until(() => room.view.runners[1] > 3);
  const shown = [];
  await until(() => {
    predicted.set(me.step, me.value);
    shown.push(room.smooth().runners[1]);
    assert.ok(shown.at(-1) <= room.view.runners[1]);
    return errors.length >= 20;
  });
  assert.ok(me.step - room.status.step >= 12 && room.status.roundTrip >= 0.19, `${me.step} ${JSON.stringify(room.status)}`);
  assert.ok(errors.sort((a, b) => a - b)[10] < 0.002, String(errors));
  assert.deepEqual(shown, shown.toSorted((a, b) => a - b));
  assert.ok(shown.some((x) => Math.abs(x * 20 - Math.round(x * 20)) > 0.05), "no smoothed position lies between two steps");

  // A busy machine can make one late, but never early.
  await until(async () => {
    const [before, { elapsed }] = [room.view.shot, room.status];
    room.smooth();
    const step = room.act("shoot");
    await until(() => room.view.shot?.[0] !== before?.[0]);
    assert.ok(step === undefined || room.view.shot[0] >= step);
    assert.ok(room.view.shot[1] <= elapsed);
    return room.view.shot[0] === step;
  });
});

test("a page takes the client from the server, and stays connected with no timers", async (t) => {
  const track = await startTrack(t);
  const { open, problems } = await startBrowser(t);
  const page = await open(`http://${track.host}/`);
  await page.evaluate(async () => {
    const { connect } = await import("/play/js/frameloop.js");
    window.room = await connect("/play", { room: "track", token: "1" });
    window.states = [];
    window.room.onState((state) => window.states.push(state));
    window.room.control(1);
    // As in a tab that has long been hidden.
    Object.defineProperty(document, "hidden", { value: true });
    window.setTimeout = () => 0;
  });
  const watcher = await track.enter("watch");
  await until(() => watcher.view.runners[1] > 1);
  await track.ask("pause");
  await sleep(12_000);
  assert.deepEqual([await page.evaluate(() => window.states), problems], [["playing", "paused"], []]);
});

test("the match's time runs on between views, and stands still in a pause", async (t) => {
  const track = await startTrack(t);
  const room = await track.enter("watch");
  await until(() => room.now() > room.status.elapsed);
  await track.ask("pause");
  await until(() => room.state === "paused");
  await until(() => {
    const first = room.now();
    return room.now() === first && Math.abs(first - room.status.elapsed) < 1;
  });
});

test("the packed client is installed outside the checkout, has types, and connects to arena from Node", async (t) => {
  const arena = await startArena(t, "--bots", "4", "--paused");
  const cwd = tempFolder(t);
  const run = (program, ...args) => execFileSync(program, args, { cwd, encoding: "utf8" });
  writeFileSync(join(cwd, "package.json"), '{"type": "module"}');
  run("npm", "install", "--offline", "--no-audit", "--no-fund", `./${run("npm", "pack", "--silent", resolve("clients/js")).trim()}`);
  const script = `import { connect } from "frameloop-client";
    /** @type {import("frameloop-client").Room<{players: object}>} */
    const room = await connect("${arena.url}play", { token: JSON.stringify({ secret: "0123456789abcdef".repeat(2) }) });
    // @ts-expect-error
    room.view.sung;
    console.log(room.player, Object.keys(room.view.players).length, room.state);
    await room.leave();`;
  writeFileSync(join(cwd, "bot.js"), script);
  run(resolve("node_modules/.bin/tsc"), "--allowJs", "--checkJs", "--noEmit", "--strict", "--module", "nodenext", "--target", "es2023", "bot.js");
  assert.equal(run(process.execPath, "--experimental-websocket", "--no-warnings", "bot.js"), "4720563526346464 4 paused\n");
});
