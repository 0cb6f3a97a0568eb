// Takes a seat at the table that the link names, and shows the part of the page that fits the match.

/** @import { Entry, View } from "./types.js" */
import { Room } from "/play/js/frameloop.js";
import { byId, drawFelt } from "./felt.js";

/** The result is paid a moment after the match has ended. */
const [RESULT_TRIES, RESULT_REST_MS] = [40, 250];

/** So that both see the last trick. */
const LAST_LOOK_MS = 1500;

/** @param {number} bytes */
const random = (bytes) => Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const nameField = /** @type {HTMLInputElement} */ (byId("name"));
const link = /** @type {HTMLInputElement} */ (byId("link"));

/** @param {string} shown */
function show(shown) {
  for (const id of ["door", "invite", "felt", "end"]) byId(id).hidden = id !== shown;
}

/** @param {string} table */
async function play(table) {
  localStorage.secret ??= random(16);
  history.replaceState(null, "", `?${new URLSearchParams({ table })}`);
  link.value = location.href;
  /** @type {Room<View>} */
  const room = new Room("/play", { room: table, token: `${localStorage.secret} ${localStorage.name}` });
  room.onView((view) => {
    if (view.seat === null) return;
    show(view.names.length < 2 ? "invite" : "felt");
    drawFelt(view, view.seat, view.turn_ends - room.now(), (card) => room.send("play", card));
  });
  room.onState((state) => {
    byId("banner").hidden = !(state === "lost" || (state === "connecting" && room.reason));
    byId("banner").textContent = "Waiting for the server. The table is kept as it stands.";
  });

  const { state, message } = await room.ended;
  byId("felt").inert = true;
  if (state === "over") return showResult(table, room.view?.seat ?? null);
  byId("verdict").textContent = state === "replaced" ? "You are playing in another window" : message.charAt(0).toUpperCase() + message.slice(1);
  show("end");
}

/**
 * @param {string} table
 * @param {number | null} seat
 */
async function showResult(table, seat) {
  if (seat !== null) await sleep(LAST_LOOK_MS);
  byId("verdict").textContent = "This table has closed";
  show("end");
  for (let tries = 0; tries < RESULT_TRIES; tries++, await sleep(RESULT_REST_MS)) {
    /** @type {Entry[]} */
    const entries = await fetch(`/results/${encodeURIComponent(table)}`).then((answer) => answer.json()).catch(() => []);
    if (!entries.length) continue;
    const winner = entries.findIndex(({ coins }, index) => coins > entries[1 - index].coins);
    byId("verdict").textContent = winner < 0 ? "A draw" : winner === seat ? "You have won" : `${entries[winner].name} has won`;
    const lines = entries.map(({ name, points, coins, balance }) => `${name} took ${points} points, wins ${coins} coins, and has ${balance}.`);
    if (entries[0].points + entries[1].points < 120) lines.push("A turn ran out.");
    return byId("entries").replaceChildren(...lines.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  }
}

byId("copy").addEventListener("click", () => {
  link.select();
  // Only a page with TLS, or on this machine, has a clipboard. Elsewhere the link is left selected.
  navigator.clipboard?.writeText(link.value).then(() => (byId("copy").textContent = "Copied"));
});

const invited = new URLSearchParams(location.search).get("table");
byId("door").addEventListener("submit", (event) => {
  event.preventDefault();
  localStorage.name = nameField.value;
  play(invited || random(8));
});
if (invited && localStorage.name) {
  play(invited);
} else {
  nameField.value = localStorage.name ?? "";
  if (invited) byId("sit").textContent = "Sit down";
  show("door");
}
