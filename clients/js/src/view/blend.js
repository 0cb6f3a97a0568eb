// A view between two: the earlier one, with its numbers moved towards the later one's.

/** @import { Node } from "./node.js" */
import { ANGLE, Container, DISCRETE, F32, F64, LIST, QUANTIZED, TELEPORTS, TUPLE } from "./node.js";

const TURN = 2 * Math.PI;

/**
 * @param {Node} from
 * @param {Node | undefined} to
 * @param {number} fraction
 * @param {boolean} [isAngle]
 * @returns {unknown}
 */
export function blend(from, to, fraction, isAngle = false) {
  const { kind } = from;
  if (from === to || kind !== to?.kind) return from.json;
  if (kind === F32 || kind === F64 || kind === QUANTIZED) {
    const start = Number(from.json);
    let way = Number(to.json) - start;
    if (isAngle) way -= TURN * Math.floor(way / TURN + 0.5);
    return Number.isFinite(way) ? start + way * fraction : start;
  }
  // The elements of a list have no identity: the third may be another than the third before.
  if (!(from instanceof Container && to instanceof Container) || kind === LIST || kind === DISCRETE || kind === TELEPORTS) return from.json;
  const later = kind === TUPLE || from.keys === to.keys || !from.keys.length ? to.items : byKeys(from.keys, to);
  if (from.items.some((item, index) => item.kind === TELEPORTS && later[index] && item.json !== later[index].json)) return from.json;
  return from.shape((item, index) => blend(item, later[index], fraction, isAngle || kind === ANGLE));
}

/**
 * @param {string[]} keys
 * @param {Container} container
 */
function byKeys(keys, container) {
  const items = new Map(container.keys.map((key, index) => [key, container.items[index]]));
  return keys.map((key) => items.get(key));
}
