// What the page's address asks for. It holds nothing secret, so it can be shared.

/**
 * @typedef {object} Address
 * @property {string | null} room
 * @property {boolean} watch
 * @property {string} name
 * @property {number} lagMs The round trip to add.
 */

const MAX_LAG_MS = 1000;

/** @returns {Address} Of a parameter that is given twice, the first counts. */
export function readAddress() {
  const query = new URLSearchParams(location.search);
  const lagMs = Math.min(MAX_LAG_MS, Math.max(0, Math.round(Number(query.get("lag"))) || 0));
  return { room: query.get("room")?.slice(0, 64) || null, watch: query.has("watch"), name: query.get("name") ?? "", lagMs };
}

/** @param {Address} address */
export function href({ room, watch, name, lagMs }) {
  const query = new URLSearchParams();
  if (room) query.set("room", room);
  if (name) query.set("name", name);
  if (lagMs) query.set("lag", String(lagMs));
  const text = [String(query), watch ? "watch" : ""].filter(Boolean).join("&");
  return text ? `?${text}` : "./";
}
