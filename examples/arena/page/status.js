// Puts a stay into words. Names are only ever set as text.

import { href } from "./address.js";
import { element } from "./controls.js";
import { linkThatKeepsPlayer } from "./identity.js";

/** @import { Address } from "./address.js" */
/** @import { Servers } from "./servers.js" */
/** @import { Stay } from "./stay.js" */

/** Links to this many rooms. The list in the header has them all. */
const MAX_OFFERED = 12;
/** Going back is told of for as long as the match stands still, and for this long after. */
const NOTICE_MS = 4000;
/** Missed steps are counted over this many: five seconds. */
const COUNTED_STEPS = 600;

/** @type {(id: string, text: string, to?: string) => void} */
function show(id, text, to) {
  if (element(id).textContent !== text) element(id).textContent = text;
  if (to && element(id).getAttribute("href") !== to) element(id).setAttribute("href", to);
}

/** @param {number} seconds */
const minutes = (seconds) => [seconds / 60, seconds % 60].map((part) => String(Math.floor(part)).padStart(2, "0")).join(":");

export class Status {
  #stay;
  /** The simulated time that was shown last, and the furthest before the match went back. */
  #times = { shown: 0, furthest: 0, timesGoneBack: 0 };
  #notice = { text: "", untilMs: 0 };
  /** @type {{step: number, missed: number}[]} */
  #counts = [];

  /** @param {Stay} stay */
  constructor(stay) {
    this.#stay = stay;
  }

  /** @type {(address: Address, servers: Servers) => void} */
  show(address, servers) {
    const { room, trouble, isReplaced, isSeated } = this.#stay;
    const [view, speed] = [room?.view, room?.status.speed ?? 1];
    const isPlayer = !address.watch && !isReplaced;
    const isRoomGone = trouble.includes("no room named");
    const pace = room?.status.isPaused ? "Paused" : speed === 0 ? "Stopped: speed 0" : view?.waiting_for_kick_off ? "Goal!" : "";
    show("banner", isRoomGone ? "No such room" : trouble ? "Disconnected" : pace);
    show("rewound", trouble ? "" : this.#wentBack());
    show("pace", speed === 1 || speed === 0 ? "" : `speed ×${speed}`);
    show("last-goal", view?.last_goal ? `Last goal: ${view.last_goal.team}, for ${view.last_goal.score.red}–${view.last_goal.score.blue}` : "");
    show("red", String(view?.score.red ?? 0));
    show("blue", String(view?.score.blue ?? 0));
    show("clock", minutes(view?.clock_secs ?? 0));
    show("you", isRoomGone ? `There is no room named “${address.room ?? "arena-1"}”. Choose another.` : this.#describe(address, servers));
    show("figures", isSeated && !room?.reason ? this.#figures() : "");
    show("role", isPlayer ? "Watch" : "Play", href({ ...address, watch: isPlayer }));
    show("inspector", "Inspector", `${servers.page}inspect/`);
    const hasMoved = servers.answering === "other" && !trouble;
    show("elsewhere", hasMoved ? "Open this match’s new address" : "", hasMoved ? linkThatKeepsPlayer(servers.page + href(address)) : "./");
    element("rooms").hidden = !trouble || (servers.rooms?.includes(address.room ?? "arena-1") ?? true);
    element("pitch").hidden = isRoomGone || !view;
    document.body.classList.toggle("watching", !isPlayer);
    document.body.classList.toggle("seatless", !isSeated || isRoomGone);
  }

  /** @type {(address: Address, servers: Servers) => string} */
  #describe({ watch }, servers) {
    const { room, trouble, isReplaced, isOut, isSeated } = this.#stay;
    const isBlocked = isOut && servers.answering === "own" && trouble.endsWith("cannot be reached");
    if (isBlocked) return "The server answers, but its WebSocket does not, so a proxy may be in the way. Trying again…";
    if (trouble) return `Disconnected: ${trouble}. Trying again…`;
    if (!room || isOut) return "Connecting…";
    if (room.state === "moving") return "The match is moving to another server. Following it…";
    if (isReplaced) return "Your player is now in another tab, so you are watching.";
    if (!isSeated) return watch ? "You are watching." : "The match is full. You are watching until there is a place.";
    const team = room.view.me && room.view.players[room.view.me.id].team;
    return team ? `You play for ${team}, and score on the ${team === "red" ? "right" : "left"}.` : "You enter the pitch as soon as the match moves.";
  }

  #wentBack() {
    if (!this.#stay.room) return "";
    const { elapsed, isPaused, timesGoneBack } = this.#stay.room.status;
    const [before, nowMs] = [this.#times, performance.now()];
    const undone = before.furthest - elapsed;
    if (timesGoneBack > before.timesGoneBack || (isPaused && this.#notice.text && elapsed !== before.shown)) {
      // After a crash, the match may have made up the lost time before the page is back.
      const text = undone > 0 ? `Went back ${undone.toFixed(undone < 1 ? 2 : 1)} s, to ${minutes(elapsed)}` : isPaused ? "" : "The match went back";
      this.#notice = { text, untilMs: nowMs + NOTICE_MS };
    }
    if (isPaused) this.#notice.untilMs = nowMs + NOTICE_MS;
    else if (this.#notice.untilMs < nowMs) this.#notice.text = "";
    this.#times = { shown: elapsed, furthest: isPaused ? Math.max(before.furthest, elapsed) : elapsed, timesGoneBack };
    return this.#notice.text;
  }

  #figures() {
    const { roundTrip, lead, step = 0 } = this.#stay.room?.status ?? {};
    const missed = this.#stay.room?.view.me?.missed;
    if (roundTrip === undefined || lead === undefined || missed === undefined) return "";
    this.#counts = [...this.#counts.filter((count) => count.step < step && count.step >= step - COUNTED_STEPS), { step, missed }];
    const share = Math.max(0, missed - this.#counts[0].missed) / Math.max(1, step - this.#counts[0].step);
    const parts = [`round trip ${(roundTrip * 1000).toFixed(0)} ms`, `lead ${(lead * 1000).toFixed(0)} ms`, `missed ${(share * 100).toFixed(1)}%`];
    // A line may break between two figures, and not within one.
    return parts.map((part) => part.replaceAll(" ", "\u00a0")).join(" · ");
  }
}

/** @type {(rooms: string[], address: Address) => void} */
export function showRooms(rooms, address) {
  const current = address.room ?? "arena-1";
  const options = rooms.map((room) => new Option(room, room, false, room === current));
  if (!rooms.includes(current)) options.unshift(Object.assign(new Option("Room", "", false, true), { disabled: true }));
  element("room").replaceChildren(...options);
  element("room").hidden = options.length < 2;
  const link = (/** @type {string} */ room) => Object.assign(document.createElement("a"), { href: href({ ...address, room }), textContent: room });
  element("rooms").replaceChildren(...rooms.slice(0, MAX_OFFERED).map(link));
}
