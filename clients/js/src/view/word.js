// 64-bit integers as two halves, since a `bigint` is slow.

/** @import { Integer } from "../json.js" */

/** Its arithmetic wraps, and changes it in place. */
export class Word {
  /** Both are signed 32-bit integers. */
  high = 0;
  low = 0;

  /**
   * @param {number} high
   * @param {number} low
   */
  set(high, low) {
    this.high = high | 0;
    this.low = low | 0;
    return this;
  }

  /**
   * @param {number} high
   * @param {number} low
   */
  add(high, low) {
    const sum = (this.low + low) | 0;
    const carry = ((this.low & low) | ((this.low | low) & ~sum)) >>> 31;
    return this.set(this.high + high + carry, sum);
  }

  /** @param {number} count up to 63 */
  shiftLeft(count) {
    const { high, low } = this;
    if (count >= 32) return this.set(low << (count - 32), 0);
    return count === 0 ? this : this.set((high << count) | (low >>> (32 - count)), low << count);
  }

  /** From 0, 1, 2, 3 to 0, -1, 1, -2. */
  unzigzag() {
    const { high, low } = this;
    const sign = -(low & 1);
    return this.set((high >>> 1) ^ sign, ((high << 31) | (low >>> 1)) ^ sign);
  }

  /** How many bits its absolute value has. */
  bitLength() {
    const sign = this.high >> 31;
    const low = ((this.low ^ sign) - sign) | 0;
    const high = (this.high ^ sign) - (low === 0 ? sign : 0);
    return high === 0 ? 32 - Math.clz32(low) : 64 - Math.clz32(high);
  }

  /**
   * @param {boolean} isSigned
   * @returns {Integer}
   */
  toInteger(isSigned) {
    if (this.high === 0 && this.low >= 0) return this.low;
    const high = isSigned ? this.high : this.high >>> 0;
    const value = high * 2 ** 32 + (this.low >>> 0);
    return Number.isSafeInteger(value) ? value : (BigInt(high) << 32n) + BigInt(this.low >>> 0);
  }
}
