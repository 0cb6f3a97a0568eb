// Values as their JSON would be, except that no integer is rounded.

/** @typedef {number | bigint} Integer */
/** @typedef {string | number} Key */

const POWERS_OF_TEN = Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));
const LOG10_2 = Math.log10(2);

/** A sum with it has no bits left for a fraction, so it is rounded to a whole number, and a tie to the even one. */
const ROUNDER = 1.5 * 2 ** 52;

const scratch = new DataView(new ArrayBuffer(4));
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const encoder = new TextEncoder();

/** @param {Uint8Array} bytes */
export const textOf = (bytes) => decoder.decode(bytes);

/** @param {string} text */
export const bytesOf = (text) => encoder.encode(text);

/**
 * A number if that is exact.
 * @param {bigint} value
 * @returns {Integer}
 */
export const integer = (value) => (Number.isSafeInteger(Number(value)) ? Number(value) : value);

/**
 * The shortest decimal that means this `f32`, so that 0.1 arrives as 0.1. `Math.fround` gives the exact value back.
 * @param {number} value
 */
export function shortest(value) {
  if (value === 0 || !Number.isFinite(value)) return value;
  scratch.setFloat32(0, value);
  const ulpExponent = ((scratch.getUint32(0) >> 23) & 0xff) - 150;
  // The first decimals lie further apart than the floats here, so at most one fits. With one more place, one nearly always does.
  for (let places = Math.floor(-ulpExponent * LOG10_2); places >= 0 && places < POWERS_OF_TEN.length; places++) {
    const scale = POWERS_OF_TEN[places];
    const decimal = (value * scale + ROUNDER - ROUNDER) / scale;
    if (Math.fround(decimal) === value) return decimal;
  }
  // It is very large or very small.
  for (let digits = 1; digits <= 9; digits++) {
    const decimal = Number(value.toPrecision(digits));
    if (Math.fround(decimal) === value) return decimal;
  }
  return value;
}

/**
 * @param {Record<Key, unknown>} object
 * @param {Key} key it may be a player's text, such as `__proto__`
 * @param {unknown} value
 */
export function put(object, key, value) {
  // Engines tune each assignment to the keys that it has met, so numbers have their own.
  if (typeof key === "number") object[key] = value;
  else if (key === "__proto__") Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
  else object[key] = value;
}

/**
 * A map's key as a property's name. One that JSON would refuse, such as a tuple, becomes its JSON text.
 * @param {unknown} key
 * @returns {Key}
 */
export function keyOf(key) {
  if (typeof key === "number") return key;
  return typeof key === "object" ? stringify(key, String) : String(key);
}

/**
 * Like `JSON.stringify`, but it takes a `bigint` and a `Map`, and does not turn NaN into `null`.
 * @param {unknown} value
 * @param {(value: unknown) => string} [misfit] for what JSON lacks
 * @returns {string}
 */
export function stringify(value, misfit = refuse) {
  if (typeof value === "bigint" || Number.isFinite(value) || typeof value === "boolean") return String(value);
  if (typeof value === "string") return JSON.stringify(value.replace(/\p{Surrogate}/gu, "\ufffd"));
  if (value == null) return "null";
  if (typeof value !== "object") return misfit(value);
  if ("toJSON" in value && typeof value.toJSON === "function") return stringify(value.toJSON(), misfit);
  if (Symbol.iterator in value && !(value instanceof Map)) {
    return `[${Array.from(/** @type {Iterable<unknown>} */ (value), (item) => stringify(item, misfit))}]`;
  }
  const entries = (value instanceof Map ? [...value] : Object.entries(value)).filter(([, item]) => item !== undefined);
  return `{${entries.map(([key, item]) => `${stringify(String(key))}:${stringify(item, misfit)}`)}}`;
}

/**
 * @param {unknown} value
 * @returns {never}
 */
function refuse(value) {
  throw new TypeError(`${typeof value === "number" ? value : `a ${typeof value}`} cannot be sent, since JSON has no such value`);
}

/**
 * A control's or a message's bytes.
 * @param {string} what
 * @param {unknown} value
 * @param {number} limit
 */
export function encode(what, value, limit) {
  const bytes = bytesOf(stringify(value));
  if (bytes.length > limit) throw new RangeError(`the ${what} takes ${bytes.length} bytes, and the limit is ${limit}`);
  return bytes;
}
