// The page's copy of the world, in arrays by slot. ../src/picture.rs gives the rows.

/** @import { Caption, Picture } from "./api.js" */

export const Sort = { FREE: 0, MAP: 1, GRID: 2, LOOSE: 3, FIXED: 4, SIGNAL: 5, PLAYER: 6 };
export const State = { HIDDEN: 0, DETACHED: 1, WAITING: 2, PRESENT: 3 };
/** Why the client lacks a change. */
export const Lag = { NONE: 0, RATE: 1, BUDGET: 2 };
/** No slot. */
export const NONE = -1;

// A slot's words are its row and then its extras.
const [GENERATION, PARENT, X, Y, ROTATION, FLAGS, HEIGHT, LAG, WIDTH] = [0, 1, 2, 3, 4, 5, 6, 7, 8];
const [ROW, EXTRAS] = [6, 2];
/** No entity has more ancestors, though the last parents of detached ones can form a cycle. */
const DEPTH = 250;

/**
 * Where an anchor is on its map. `axes` has the direction there of each of its own three.
 * @typedef {{ map: number, x: number, y: number, height: number, angle: number, axes: number[][] }} Pose
 */

/** @param {ArrayLike<number>} quaternion */
function axesOf({ 0: x, 1: y, 2: z, 3: w }) {
  return [
    [1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)],
    [2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)],
    [2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)],
  ];
}

/**
 * The items of a list, by the slot of their anchor. In the list each is that slot and then `length` numbers.
 * @param {Int32Array} list
 * @param {number} length
 * @param {Int32ArrayConstructor | Float32ArrayConstructor} Numbers How to read those.
 */
function byAnchor(list, length, Numbers) {
  const numbers = new Numbers(/** @type {ArrayBuffer} */ (list.buffer), list.byteOffset, list.length);
  /** @type {Map<number, number[][]>} */
  const groups = new Map();
  for (let at = 0; at < list.length; at += 1 + length) {
    const item = [];
    for (let word = 1; word <= length; word++) item.push(numbers[at + word]);
    if (!groups.has(list[at])) groups.set(list[at], []);
    groups.get(list[at])?.push(item);
  }
  return groups;
}

/** @param {string} id */
export function slotOf(id) {
  return parseInt(id, 10);
}

export class World {
  /** @type {Caption} */
  caption = { run: "", tick: "0", chunkSize: 1, tileSize: 1, rates: [], maps: [], session: null, viewers: null, timeline: null };
  /** @type {Map<number, number[][]>} By anchor, the x and y of each. Replaced when it changes. */
  chunks = new Map();
  /** @type {Map<number, number[][]>} Likewise. */
  walls = new Map();
  /** @type {Map<number, number[][]>} By anchor, the least and the greatest corner of each box. */
  boxes = new Map();
  /** @type {Map<number, number[][]>} */
  #tilts = new Map();
  /** @type {Map<number, Pose>} */
  anchors = new Map();
  /** How many entities are in each state. */
  counts = [0, 0, 0, 0];
  /** And how many have each lag. */
  lags = [0, 0, 0];
  /** Whether anything is off the ground. */
  hasHeights = false;
  /** One more than the highest slot used. */
  length = 0;

  /** The map that each entity is on, or NONE. */
  map = new Int32Array();
  /** Where on that map it is located. */
  x = new Float32Array();
  y = new Float32Array();
  height = new Float32Array();
  /** 0 for a top-level entity; from 1 up among those nested under the same one. */
  nesting = new Uint32Array();
  /** When it last entered or left, on the clock of `performance.now`. */
  changedAt = new Float64Array();

  #words = new Int32Array();
  #floats = new Float32Array();

  /** @param {number} slot */
  sort(slot) {
    return this.#words[slot * WIDTH + FLAGS] & 7;
  }

  /** @param {number} slot */
  state(slot) {
    return this.#words[slot * WIDTH + FLAGS] >> 3;
  }

  /** @param {number} slot */
  lag(slot) {
    return this.#words[slot * WIDTH + LAG];
  }

  /** @param {number} slot */
  id(slot) {
    return `${slot}v${this.#words[slot * WIDTH + GENERATION] >>> 0}`;
  }

  /**
   * The slot of an entity that exists and is on a map, or NONE.
   * @param {string | null} id
   */
  locate(id) {
    const slot = id === null ? NONE : slotOf(id);
    return this.map[slot] >= 0 && this.id(slot) === id ? slot : NONE;
  }

  /**
   * The entity itself if it is an anchor, or else its nearest ancestor that is one.
   * @param {number} slot
   */
  anchorOf(slot) {
    while (slot !== NONE && !this.anchors.has(slot)) slot = this.#parent(slot);
    return this.anchors.get(slot);
  }

  /** Forgets every entity. */
  clear() {
    this.#words.fill(0);
    this.map.fill(NONE);
    [this.length, this.hasHeights] = [0, false];
  }

  /**
   * @param {Picture} picture
   * @param {boolean} first A stream's first picture replaces everything, and nothing in it has just entered.
   */
  apply({ caption, rows, extras, chunks, walls, boxes, tilts }, first) {
    this.caption = caption;
    if (chunks) this.chunks = byAnchor(chunks, 2, Int32Array);
    if (walls) this.walls = byAnchor(walls, 2, Int32Array);
    if (boxes) this.boxes = byAnchor(boxes, 6, Float32Array);
    if (tilts) this.#tilts = byAnchor(tilts, 4, Float32Array);
    if (first) this.#words.fill(0);
    // Rows come in order of slot.
    this.#grow((rows.at(-1 - ROW) ?? NONE) + 1);
    const now = performance.now();
    for (let at = 0; at < rows.length; at += 1 + ROW) {
      const slot = rows[at];
      // What became of a slot's last owner says nothing about the next.
      const same = this.sort(slot) !== Sort.FREE && this.#words[slot * WIDTH + GENERATION] >>> 0 === rows[at + 1];
      if (!same) this.changedAt[slot] = -Infinity;
      const wasPresent = same && this.state(slot) === State.PRESENT;
      for (let word = 0; word < ROW; word++) this.#words[slot * WIDTH + word] = rows[at + 1 + word];
      if (!first && wasPresent !== (this.state(slot) === State.PRESENT)) this.changedAt[slot] = now;
    }
    for (let at = 0; at < extras.length; at += 1 + EXTRAS) {
      for (let word = 0; word < EXTRAS; word++) this.#words[extras[at] * WIDTH + ROW + word] = extras[at + 1 + word];
    }
    this.#placeAnchors();
    this.#placeEntities();
  }

  /** @param {number} slot */
  #parent(slot) {
    return this.#words[slot * WIDTH + PARENT];
  }

  /** @param {number} length */
  #grow(length) {
    this.length = Math.max(this.length, length);
    if (length <= this.map.length) return;
    const capacity = Math.ceil(length * 1.25);
    const [words, changedAt] = [this.#words, this.changedAt];
    this.#words = new Int32Array(capacity * WIDTH);
    this.#words.set(words);
    this.#floats = new Float32Array(this.#words.buffer);
    this.changedAt = new Float64Array(capacity);
    this.changedAt.set(changedAt);
    this.map = new Int32Array(capacity);
    this.x = new Float32Array(capacity);
    this.y = new Float32Array(capacity);
    this.height = new Float32Array(capacity);
    this.nesting = new Uint32Array(capacity);
  }

  #placeAnchors() {
    this.anchors.clear();
    this.map.fill(NONE);
    for (let slot = 0; slot < this.length; slot++) {
      const sort = this.sort(slot);
      if (sort !== Sort.MAP && sort !== Sort.GRID) continue;
      const [x, y, height, angle] = [X, Y, HEIGHT, ROTATION].map((word) => this.#floats[slot * WIDTH + word]);
      const map = sort === Sort.MAP ? slot : this.#parent(slot);
      const axes = axesOf(this.#tilts.get(slot)?.[0] ?? [0, 0, Math.sin(angle / 2), Math.cos(angle / 2)]);
      this.anchors.set(slot, { map, x, y, height, angle, axes });
      [this.map[slot], this.x[slot], this.y[slot], this.height[slot]] = [map, x, y, height];
    }
  }

  #placeEntities() {
    const nested = new Uint32Array(this.length);
    this.counts.fill(0);
    this.lags.fill(0);
    // Neighbouring slots mostly share an anchor.
    let [anchor, pose] = [NONE, this.anchors.get(NONE)];
    for (let slot = 0; slot < this.length; slot++) {
      const sort = this.sort(slot);
      if (sort === Sort.FREE) continue;
      this.counts[this.state(slot)]++;
      this.lags[this.lag(slot)]++;
      if (sort < Sort.LOOSE) continue;
      let top = slot;
      for (let depth = 0; depth < DEPTH && this.sort(this.#parent(top)) >= Sort.LOOSE; depth++) top = this.#parent(top);
      if (this.#parent(top) !== anchor) [anchor, pose] = [this.#parent(top), this.anchors.get(this.#parent(top))];
      if (!pose) continue;
      const x = this.#floats[top * WIDTH + X];
      const y = this.#floats[top * WIDTH + Y];
      const z = this.#floats[top * WIDTH + HEIGHT];
      const { 0: forward, 1: left, 2: up } = pose.axes;
      this.map[slot] = pose.map;
      this.x[slot] = pose.x + x * forward[0] + y * left[0] + z * up[0];
      this.y[slot] = pose.y + x * forward[1] + y * left[1] + z * up[1];
      this.height[slot] = pose.height + x * forward[2] + y * left[2] + z * up[2];
      this.hasHeights ||= this.height[slot] !== 0;
      this.nesting[slot] = top === slot ? 0 : ++nested[top];
    }
  }
}
