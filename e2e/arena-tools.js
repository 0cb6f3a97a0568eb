// What the tests of arena's page share.

import { once } from "node:events";
import { connect, createServer } from "node:net";

import { connect as join } from "../clients/js/src/frameloop.js";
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

/** Keeps `window.room` at the page's latest client, and `window.kicks` at how often it has kicked. */
export async function overhear(page) {
  await page.evaluate(async () => {
    const { prototype } = (await import("./play/js/frameloop.js")).Room;
    const { act, smooth } = prototype;
    window.kicks = 0;
    prototype.act = function (...what) {
      window.kicks += 1;
      return act.apply(this, what);
    };
    prototype.smooth = function () {
      return smooth.call((window.room = this));
    };
  });
  await page.waitForFunction(() => window.room);
}

export const says = (page, hasText) => page.locator("#you", { hasText }).waitFor();

export const banner = (page, hasText) => page.locator("#banner", { hasText }).waitFor();

/** Waits until the player runs up (-1) or down (1) at full speed or stands at that wall, or has stopped (0). */
export const runs = (arena, name, way) =>
  until(async () => {
    const { velocity, position } = await named(arena, name);
    return way ? velocity.y * way > 8.9 || position.y * way > 17.3 : Math.hypot(velocity.x, velocity.y) < 0.01;
  });

/** A browser logs each connection that fails. */
export const withoutOutages = (problems) => problems.filter((problem) => !/WebSocket|ERR_CONNECTION|ERR_EMPTY/.test(problem));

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

/** Connects this many players or watchers, and returns what has them leave. */
export async function crowd(t, arena, count, plays) {
  const rooms = [];
  const leave = () => Promise.all(rooms.map((room) => room.leave()));
  t.after(() => rooms.forEach((room) => room.close()));
  while (rooms.length < count) {
    const token = plays ? JSON.stringify({ secret: String(rooms.length).padStart(32, "0") }) : "";
    rooms.push(await join(`${arena.url}play`, { token }));
  }
  return leave;
}
