// What the tests of arena's page share.

import { once } from "node:events";
import { get } from "node:http";
import { connect, createServer } from "node:net";

import { until } from "./harness.js";

export const phone = (width, height) => ({ viewport: { width, height }, hasTouch: true, isMobile: true, deviceScaleFactor: 2 });

export const state = async (arena, room = "arena-1") => (await arena.inspect(`api/loops/${room}/state`)).json();

export const humans = async (arena, room) => (await state(arena, room)).players.filter((player) => player.human);

/** The player of this name, once there is one. */
export const named = (arena, name, room) =>
  until(async () => (await humans(arena, room)).find((player) => player.human.name === name));

/** Waits until the page has a seat, and has heard that its inputs arrive. */
export const playing = (page) => page.locator("#figures", { hasText: "round trip" }).waitFor();

/** Keeps `window.ring` at where the ring around the player was last drawn. */
export function followRing() {
  const { arc } = Path2D.prototype;
  Path2D.prototype.arc = function (x, y, radius, ...rest) {
    if (Math.abs(radius - 0.95) < 1e-6) window.ring = { x, y };
    arc.call(this, x, y, radius, ...rest);
  };
}

/** Waits until a page that has run `followRing` draws this player where the server has it. */
export const ringMeets = (page, arena, name) =>
  until(async () => {
    const [{ x, y }, ring] = [(await named(arena, name)).position, await page.evaluate(() => window.ring)];
    return ring && Math.hypot(x - ring.x, y - ring.y) < 0.05;
  });

/** Collects what the page sends from now on. */
export async function overhear(page) {
  await page.evaluate(() => {
    const { send } = WebSocket.prototype;
    window.sent = [];
    WebSocket.prototype.send = function (text) {
      window.sent.push(JSON.parse(text));
      send.call(this, text);
    };
  });
  return () => page.evaluate(() => window.sent);
}

/** Passes bytes to and from arena on a port of its own, except while `isSilent`, when it closes nothing either. */
export async function startRelay(t, arena) {
  const [relay, sockets] = [{ isSilent: false }, new Set()];
  const server = createServer((near) => {
    const far = connect(Number(new URL(arena.url).port), "127.0.0.1");
    let isDead = false;
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from.setNoDelay());
      from.on("data", (bytes) => (isDead ||= relay.isSilent) || to.write(bytes));
      from.on("close", () => isDead || to.end());
      from.on("error", () => {});
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => [server.close(), sockets.forEach((socket) => socket.destroy())]);
  return Object.assign(relay, { url: `http://127.0.0.1:${server.address().port}/` });
}

/** Opens this many WebSockets that play by keys, and returns what closes them. */
export async function crowd(t, arena, count) {
  const headers = { connection: "upgrade", upgrade: "websocket", "sec-websocket-version": 13, "sec-websocket-key": "A".repeat(22) + "==" };
  const sockets = [];
  // An empty pong, with a mask of zeros, shows that a client is alive.
  const alive = setInterval(() => sockets.forEach((socket) => socket.write(Uint8Array.of(0x8a, 0x80, 0, 0, 0, 0))), 1000);
  const leave = () => [clearInterval(alive), sockets.forEach((socket) => socket.destroy())];
  t.after(leave);
  while (sockets.length < count) {
    const [, socket] = await once(get(`${arena.url}ws`, { headers, agent: false }), "upgrade");
    sockets.push(socket.on("error", () => {}).resume());
  }
  return leave;
}
