import { hash } from "../../src/engine/ids.ts";

/** All the chance in one simulated world. */
export class Random {
  constructor(seed) {
    this.state = hash(`seed ${seed}`) | 0;
  }

  /** From 0 up to 1. */
  next() {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  chance(probability) {
    return this.next() < probability;
  }

  /** A whole number, both ends included. */
  between(least, most) {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  /** From 1 to `most`, as likely in one order of magnitude as in the next. */
  spread(most) {
    return Math.round(most ** this.next());
  }

  pick(items) {
    return items[Math.floor(this.next() * items.length)];
  }

  /** Twelve hex digits. */
  id() {
    const half = () => this.between(0x100000, 0xffffff).toString(16);
    return half() + half();
  }
}
