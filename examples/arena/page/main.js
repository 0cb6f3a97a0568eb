// Ties the address, the controls and the canvas to a stay in one room.

import { href, readAddress } from "./address.js";
import { element, links, list, nameField, shortName } from "./controls.js";
import { adoptPlayerOfLink } from "./identity.js";
import { listenToKeys } from "./keys.js";
import { draw } from "./pitch.js";
import { Servers } from "./servers.js";
import { Status, showRooms } from "./status.js";
import { Stay } from "./stay.js";
import { listenToTouch } from "./touch.js";

/** @import { Address } from "./address.js" */

const LISTING_MS = 2000;

adoptPlayerOfLink();
let address = readAddress();
address.name = shortName(address.name);

const kick = () => stay.kick();
const [keys, stick] = [listenToKeys(kick), listenToTouch(element("stick"), element("kick"), kick)];
const servers = new Servers();
const page = { servers, address: () => address, steering: () => (keys().some(Boolean) ? keys() : stick()) };
let stay = new Stay(page);
let status = new Status(stay);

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
  const [{ room, watch }, from] = [readAddress(), address];
  amend({ room, watch });
  if ((room ?? "arena-1") === (from.room ?? "arena-1") && watch === from.watch && !stay.isReplaced) return;
  stay.end();
  status = new Status((stay = new Stay(page)));
  showRooms(servers.rooms ?? [], address);
}

async function followRooms() {
  const before = String(servers.rooms);
  if (!document.hidden) await servers.listRooms();
  // A list that is made anew would close under the player's hand.
  if (servers.rooms && String(servers.rooms) !== before) showRooms(servers.rooms, address);
  setTimeout(followRooms, LISTING_MS);
}

let lastMs = performance.now();
/** @param {number} nowMs */
function paint(nowMs) {
  requestAnimationFrame(paint);
  const predicted = stay.runner?.next(Math.max(0, nowMs - lastMs) / 1000);
  lastMs = nowMs;
  status.show(address, servers);
  if (stay.room) draw(/** @type {HTMLCanvasElement} */ (element("pitch")), stay.room.smooth(), predicted);
}

nameField(address.name, (name) => {
  if (name === address.name) return;
  amend({ name });
  stay.introduce();
});
list("room", (room) => go(href({ ...address, room })));
const lag = list("lag", (ms) => amend({ lagMs: Number(ms) }));
if (![...lag.options].some(({ value }) => Number(value) === address.lagMs)) lag.add(new Option(`+${address.lagMs} ms`, String(address.lagMs)));
lag.value = String(address.lagMs);
for (const id of ["role", "rooms"]) links(element(id), go);
addEventListener("popstate", arrive);
followRooms();
requestAnimationFrame(paint);
