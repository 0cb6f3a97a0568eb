// A view between two: the earlier one, with its numbers moved towards the later one's.

/** @import { Node, View } from "./node.js" */
import { ANGLE, Container, DISCRETE, F32, F64, LIST, QUANTIZED, TELEPORTS } from "./node.js";

const TURN = 2 * Math.PI;

/**
 * @param {View} from
 * @param {View} to
 * @param {number} fraction
 */
export const blend = (from, to, fraction) => between(from.node, from.json, to.node, to.json, fraction, false);

/**
 * The nodes give only the shapes, since their own `json` may be that of a later view.
 * @param {Node} from
 * @param {unknown} start
 * @param {Node | undefined} to
 * @param {unknown} end
 * @param {number} fraction
 * @param {boolean} isAngle
 * @returns {unknown}
 */
function between(from, start, to, end, fraction, isAngle) {
  const { kind } = from;
  if (kind !== to?.kind || start === end) return start;
  if ((kind === F32 || kind === F64 || kind === QUANTIZED) && typeof start === "number" && typeof end === "number") {
    let way = end - start;
    if (isAngle) way -= TURN * Math.floor(way / TURN + 0.5);
    return Number.isFinite(way) ? start + way * fraction : start;
  }
  // The elements of a list have no identity: the third may be another than the third before.
  if (!(from instanceof Container && to instanceof Container) || kind === LIST || kind === DISCRETE || kind === TELEPORTS) return start;
  const later = from.keys === to.keys || !from.keys.length ? to.items : byKeys(from, to);
  if (from.items.some((item, index) => item.kind === TELEPORTS && later[index] && from.partOf(start, index) !== from.partOf(end, index))) return start;
  return from.shape((item, index) => between(item, from.partOf(start, index), later[index], from.partOf(end, index), fraction, isAngle || kind === ANGLE));
}

/**
 * The later items, in the order of the earlier keys.
 * @param {Container} from
 * @param {Container} to
 */
function byKeys(from, to) {
  const items = new Map(to.keys.map((key, index) => [key, to.items[index]]));
  return from.keys.map((key) => items.get(key));
}
