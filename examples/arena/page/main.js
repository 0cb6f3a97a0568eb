// Connects to a room, and keeps the page in step with it. Names are only ever set as text.

import { listenToKeys, steering } from "./keys.js";
import { draw } from "./pitch.js";
import { Playback } from "./playback.js";

/** @import { Key } from "./keys.js" */
/** @import { Pitch } from "./pitch.js" */
/** @import { Pace, View } from "./playback.js" */
/** @typedef {{type: "welcome", room: string, player: number | null, pitch: Pitch}} Welcome */
/** @typedef {{type: "goal", number: number, team: string, score: {red: number, blue: number}}} Goal */
/** @typedef {Welcome | Goal | ({type: "pace"} & Pace) | ({type: "view"} & View)} Update */

const RECONNECT_MS = 1500;

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const canvas = /** @type {HTMLCanvasElement} */ (element("pitch"));
const nameField = /** @type {HTMLInputElement} */ (element("name"));
const roomField = /** @type {HTMLSelectElement} */ (element("room"));
const query = new URLSearchParams(location.search);

/** @type {WebSocket} */
let socket;
/** @type {Welcome | undefined} */
let welcome;
let playback = new Playback();
/** Why there is no match to show, or nothing if there is one. */
let trouble = "Connecting…";
/** The goal feed resumes from here when the page reconnects. */
let nextGoal = 1;

function connect() {
  const ticket = new URLSearchParams(query);
  ticket.set("goals", String(nextGoal));
  socket = new WebSocket(new URL(`ws?${ticket}`, location.href.replace(/^http/, "ws")));
  socket.onmessage = ({ data }) => {
    const update = /** @type {Update} */ (JSON.parse(data));
    if (update.type === "welcome") {
      [welcome, playback, trouble] = [update, new Playback(), ""];
      send(steering());
    } else if (update.type === "pace") {
      playback.pace = update;
    } else if (update.type === "goal") {
      nextGoal = update.number + 1;
      show("last-goal", `Last goal: ${update.team}, for ${update.score.red}–${update.score.blue}`);
    } else {
      playback.add(update);
    }
  };
  socket.onclose = ({ reason }) => {
    trouble = `Disconnected${reason && `: ${reason}`}. Trying again…`;
    setTimeout(connect, RECONNECT_MS);
  };
}

/** @param {Key} key */
function send(key) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(key));
}

/**
 * @param {string} id
 * @param {string | number} text
 */
function show(id, text) {
  if (element(id).textContent !== String(text)) element(id).textContent = String(text);
}

/**
 * @param {View} view
 * @param {number | null} you
 */
function describe(view, you) {
  if (you === null) return query.has("watch") ? "You are watching." : "The match is full, so you are watching.";
  const team = view.players.find((player) => player[4]?.[0] === you)?.[1];
  if (!team) return "You enter the pitch as soon as the match moves.";
  return `You play for ${team}, and score on the ${team === "red" ? "right" : "left"}.`;
}

let lastMs = performance.now();
/** @param {number} nowMs */
function paint(nowMs) {
  requestAnimationFrame(paint);
  const view = playback.next(Math.max(0, nowMs - lastMs) / 1000);
  lastMs = nowMs;
  const { paused, speed } = playback.pace;
  const banner = trouble ? welcome && "Disconnected" : paused ? "Paused" : view?.goal && "Goal!";
  show("banner", banner || "");
  element("banner").hidden = !banner;
  show("pace", speed === 1 ? "" : `speed ×${speed}`);
  show("you", trouble || (view && welcome ? describe(view, welcome.player) : "Connecting…"));
  if (!view || !welcome) return;
  show("red", view.score.red);
  show("blue", view.score.blue);
  show("clock", [Math.floor(view.clock / 60), view.clock % 60].map((part) => String(part).padStart(2, "0")).join(":"));
  draw(canvas, welcome.pitch, view, welcome.player);
}

async function listRooms() {
  const rooms = /** @type {string[]} */ (await (await fetch("rooms")).json());
  const wanted = query.get("room") ?? rooms[0];
  if (!rooms.includes(wanted)) return reopenWith("room", rooms[0]);
  roomField.replaceChildren(...rooms.map((room) => new Option(room, room, false, room === wanted)));
  roomField.hidden = rooms.length < 2;
}

/**
 * @param {string} key
 * @param {string} value
 */
function reopenWith(key, value) {
  query.set(key, value);
  location.replace(`?${query}`);
}

nameField.value = query.get("name") ?? "";
element("rename").onsubmit = (event) => {
  event.preventDefault();
  reopenWith("name", nameField.value);
};
roomField.onchange = () => reopenWith("room", roomField.value);
listenToKeys(send);
connect();
requestAnimationFrame(paint);
await listRooms();
