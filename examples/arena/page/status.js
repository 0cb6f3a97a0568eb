// Puts a session into words. Names are only ever set as text.

import { href } from "./address.js";
import { element } from "./controls.js";

/** @import { Address } from "./address.js" */
/** @import { Session } from "./session.js" */

/** Links to this many rooms. The list in the header has them all. */
const MAX_OFFERED = 12;

/**
 * @param {Session} session
 * @param {Address} address
 */
export function showStatus(session, address) {
  const { view, lastGoal, playback, rewind } = session;
  const isPlayer = !address.watch && session.noSeat !== "taken";
  const text = banner(session);
  show("banner", text);
  element("banner").hidden = !text;
  show("rewound", rewind ? `Rewound by ${rewind.undone.toFixed(rewind.undone < 1 ? 2 : 1)} s, to ${minutes(rewind.time)}` : "");
  element("rewound").hidden = !rewind || Boolean(session.loss);
  element("rooms").hidden = !session.loss?.isRoomGone;
  document.body.classList.toggle("watching", !isPlayer);
  document.body.classList.toggle("seatless", Boolean(!isPlayer || session.noSeat || session.loss?.isRoomGone));

  show("you", describe(session, address));
  show("role", isPlayer ? "Watch" : "Play");
  const other = href({ ...address, watch: isPlayer });
  if (element("role").getAttribute("href") !== other) element("role").setAttribute("href", other);
  show("figures", figures(session));
  show("pace", playback.pace.speed === 1 ? "" : `speed ×${playback.pace.speed}`);
  show("last-goal", lastGoal ? `Last goal: ${lastGoal.team}, for ${lastGoal.score.red}–${lastGoal.score.blue}` : "");

  const { score, clock } = view ?? { score: { red: 0, blue: 0 }, clock: 0 };
  show("red", String(score.red));
  show("blue", String(score.blue));
  show("clock", minutes(clock));
}

/** @param {number} seconds */
const minutes = (seconds) => [seconds / 60, seconds % 60].map((part) => String(Math.floor(part)).padStart(2, "0")).join(":");

/**
 * @param {string[]} rooms
 * @param {Address} address
 */
export function showRooms(rooms, address) {
  const current = address.room ?? rooms[0];
  const options = rooms.map((room) => new Option(room, room, false, room === current));
  if (!rooms.includes(current)) options.unshift(Object.assign(new Option("Room", "", false, true), { disabled: true }));
  element("room").replaceChildren(...options);
  element("room").hidden = options.length < 2;
  const link = (/** @type {string} */ room) =>
    Object.assign(document.createElement("a"), { href: href({ ...address, room }), textContent: room });
  element("rooms").replaceChildren(...rooms.slice(0, MAX_OFFERED).map(link));
}

/** @param {Session} session */
function banner({ loss, playback: { pace }, view }) {
  if (loss) return loss.isRoomGone ? "No such room" : "Disconnected";
  if (pace.gated) return "Waiting for the server";
  if (pace.paused) return "Paused";
  if (pace.speed === 0) return "Stopped: speed 0";
  return view?.goal ? "Goal!" : "";
}

/**
 * @param {Session} session
 * @param {Address} address
 */
function describe(session, { room, watch }) {
  const { loss, noSeat, seat, view } = session;
  if (loss?.isRoomGone) return `There is no room named “${room}”. Choose another.`;
  if (loss) return `Disconnected${loss.cause && `: ${loss.cause}`}. Trying again…`;
  if (session.isMoving) return "The match has moved to another server. Following it…";
  if (session.playback.pace.gated) return "The server has lost touch with its cluster. The match waits until it is back.";
  if (noSeat === "taken") return "Your player is now in another tab, so you are watching.";
  if (noSeat === "full") return "The match is full. You are watching until there is a place.";
  if (watch && view) return "You are watching.";
  if (!seat) return "Connecting…";
  const team = session.teamIn(view);
  if (!team) return "You enter the pitch as soon as the match moves.";
  return `You play for ${team}, and score on the ${team === "red" ? "right" : "left"}.`;
}

/** @param {Session} session */
function figures({ seat }) {
  const known = seat?.pilot.figures();
  if (!known) return "";
  const { roundTripMs, leadMs, missed } = known;
  const parts = [`round trip ${roundTripMs.toFixed(0)} ms`, `lead ${leadMs.toFixed(0)} ms`, `missed ${(missed * 100).toFixed(1)}%`];
  // A line may break between two figures, and not within one.
  return parts.map((part) => part.replaceAll(" ", "\u00a0")).join(" · ");
}

/**
 * @param {string} id
 * @param {string} text
 */
function show(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}
