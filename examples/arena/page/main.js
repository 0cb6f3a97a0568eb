// Ties the address, the controls and the canvas to a session in one room.

import { href, readAddress } from "./address.js";
import { element, links, list, nameField, shortName } from "./controls.js";
import { listenToKeys } from "./keys.js";
import { Nodes } from "./nodes.js";
import { draw } from "./pitch.js";
import { Session } from "./session.js";
import { showRooms, showStatus } from "./status.js";
import { listenToTouch } from "./touch.js";

/** @import { Address } from "./address.js" */
/** @import { Vector } from "./prediction.js" */

const canvas = /** @type {HTMLCanvasElement} */ (element("pitch"));
let address = readAddress();
address.name = shortName(address.name);

const kick = () => session.kick();
const [keys, stick] = [listenToKeys(kick), listenToTouch(element("stick"), element("kick"), kick)];
const nodes = new Nodes();
const page = {
  nodes,
  address: () => address,
  /** @returns {Vector} */
  steering: () => (keys().some(Boolean) ? keys() : stick()),
  async listRooms() {
    element("inspector").setAttribute("href", nodes.url("inspect/"));
    try {
      showRooms(await (await fetch(nodes.url("rooms"))).json(), address);
    } catch {
      // The session reports a server that does not answer, and asks again when it does.
    }
  },
};
let session = new Session(address.room, page);

/**
 * The name and the lag belong to the player, so they make no entry in the history.
 * @param {Partial<Address>} change
 */
function amend(change) {
  address = { ...address, ...change };
  history.replaceState(null, "", href(address));
}

/** @param {string} to */
function go(to) {
  if (new URL(to, location.href).href !== location.href) history.pushState(null, "", to);
  arrive();
}

function arrive() {
  const [{ room, watch }, from] = [readAddress(), address.room];
  amend({ room, watch });
  if (room === from && session.noSeat !== "taken" && !session.loss?.isRoomGone) return session.present();
  session.end();
  session = new Session(room, page);
}

let lastMs = performance.now();
/** @param {number} nowMs */
function paint(nowMs) {
  requestAnimationFrame(paint);
  const view = session.next(Math.max(0, nowMs - lastMs) / 1000);
  lastMs = nowMs;
  showStatus(session, address);
  canvas.hidden = !view || Boolean(session.loss?.isRoomGone);
  if (view && session.welcome) draw(canvas, session.welcome.pitch, view, session.seat?.player ?? null);
}

nameField(address.name, (name) => {
  if (name === address.name) return;
  amend({ name });
  session.present();
});
list("room", (room) => go(href({ ...address, room })));
const lag = list("lag", (ms) => amend({ lagMs: Number(ms) }));
if (![...lag.options].some(({ value }) => Number(value) === address.lagMs)) {
  lag.add(new Option(`+${address.lagMs} ms`, String(address.lagMs)));
}
lag.value = String(address.lagMs);
for (const id of ["role", "rooms"]) links(element(id), go);
addEventListener("popstate", arrive);
requestAnimationFrame(paint);
