// The middle layer of the map: a mark for each entity.
//
// A canvas path for each of 100,000 entities is too slow, and WebGL is not everywhere. So each look is drawn once as a
// stamp, and stamps are copied into the layer's pixels.

/** @import { Camera } from "./camera.js" */
/** @import { World } from "./world.js" */
import { colour, element, penOf, prepare } from "./dom.js";
import { Lag, Sort, State } from "./world.js";

/** A state, or one of five more ways to look. Later ones are drawn over earlier ones. */
export const Look = { ...State, SLOWED: 4, HELD_BACK: 5, LEFT: 6, ENTERED: 7, NEUTRAL: 8 };
const LOOK_COLOURS = ["hidden", "detached-small", "waiting", "present", "slowed", "held-back", "detached", "bright", "neutral"];
const LARGE_COLOURS = ["hidden-large", "detached", "waiting", "present", "slowed", "held-back", "detached", "bright", "text"];

/** How long an entry or a leave stands out. */
const FLASH_MS = 600;
/** From this scale on, nested entities fan out round their top-level entity. */
const FAN_FROM = 36;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
/** Stands in for the sort of a nested entity with no signal. */
const NESTED = 7;
const SORTS = 8;

/**
 * Draws a mark at the origin. Every state differs in shape or size as well as in colour.
 * @param {CanvasRenderingContext2D} pen
 * @param {number} sort
 * @param {number} look
 * @param {number} radius
 */
export function drawMark(pen, sort, look, radius) {
  const large = sort === Sort.PLAYER || sort === Sort.SIGNAL;
  if (sort === Sort.PLAYER) {
    // A dark disc sets a player off from the crowd of marks round it.
    pen.fillStyle = colour("space");
    pen.beginPath();
    pen.arc(0, 0, radius * (look === Look.HIDDEN ? 1 : 1.3), 0, 2 * Math.PI);
    pen.fill();
  }
  pen.fillStyle = pen.strokeStyle = colour((large ? LARGE_COLOURS : LOOK_COLOURS)[look]);
  pen.lineWidth = Math.max(1, radius * 0.36);
  const r = look === Look.HIDDEN || look === Look.SLOWED ? radius * 0.72 : look === Look.DETACHED ? radius - pen.lineWidth / 4 : radius;
  /** @param {...number[]} corners */
  const trace = (...corners) => corners.forEach(([x, y], at) => pen[at ? "lineTo" : "moveTo"](x * r, y * r));

  const ringed = sort === Sort.PLAYER && ![Look.LEFT, Look.WAITING, Look.HELD_BACK, Look.DETACHED].includes(look);
  pen.beginPath();
  if (look === Look.LEFT) {
    trace([-1, -1], [1, 1]);
    trace([-1, 1], [1, -1]);
  } else if (look === Look.WAITING) trace([0, -1.2], [1.2, 1], [-1.2, 1]);
  else if (look === Look.HELD_BACK) trace([0, 1.2], [1.2, -1], [-1.2, -1]);
  else if (sort === Sort.FIXED) pen.rect(-0.9 * r, -0.9 * r, 1.8 * r, 1.8 * r);
  else if (sort === Sort.SIGNAL) trace([0, -1.25], [1.25, 0], [0, 1.25], [-1.25, 0]);
  else pen.arc(0, 0, ringed ? r * 0.55 : r, 0, 2 * Math.PI);
  pen.closePath();
  if (look === Look.LEFT || (look === Look.DETACHED && r > 1.5)) pen.stroke();
  else pen.fill();
  if (ringed) {
    pen.lineWidth = Math.max(1, r * 0.22);
    pen.beginPath();
    pen.arc(0, 0, r, 0, 2 * Math.PI);
    pen.stroke();
  }
}

/**
 * In CSS pixels, in steps so that there are few stamps.
 * @param {number} sort
 * @param {number} scale
 * @param {boolean} crowded Whether so many have a signal that large marks would bury the map.
 */
function radiusOf(sort, scale, crowded) {
  /** @type {(share: number, least: number, most: number) => number} */
  const size = (share, least, most) => Math.round(Math.min(most, Math.max(least, scale * share)) * 4) / 4;
  if (sort === Sort.PLAYER) return size(0.75, 3.5, 10);
  if (sort === Sort.SIGNAL) return crowded ? size(4, 0.75, 5) : size(0.5, 3, 8);
  if (sort === NESTED) return size(0.04, 2, 4);
  return size(sort === Sort.FIXED ? 0.22 : 0.18, 0.75, 7);
}

/** @typedef {{ size: number, pixels: Uint32Array }} Stamp A square with an odd side, centred on its mark. */

const stampPen = /** @type {CanvasRenderingContext2D} */ (
  element("canvas", {}).getContext("2d", { willReadFrequently: true })
);
/** @type {Map<string, Stamp>} */
const stamps = new Map();

/**
 * @param {number} sort
 * @param {number} look
 * @param {number} radius
 */
function stampOf(sort, look, radius) {
  const key = [sort, look, radius, devicePixelRatio].join();
  let stamp = stamps.get(key);
  if (!stamp) {
    const size = 2 * Math.ceil(radius * 1.3 * devicePixelRatio) + 1;
    Object.assign(stampPen.canvas, { width: size, height: size });
    stampPen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, size / 2, size / 2);
    drawMark(stampPen, sort, look, radius);
    stamps.set(key, (stamp = { size, pixels: new Uint32Array(stampPen.getImageData(0, 0, size, size).data.buffer) }));
  }
  return stamp;
}

export class Marks {
  #pen = penOf("#marks");
  #image = new ImageData(1, 1);
  /** Where each slot's mark is on the screen. */
  left = new Float32Array();
  top = new Float32Array();
  /** @type {number[][]} The slots on the screen, for each look of each sort. */
  #batches = Array.from({ length: LOOK_COLOURS.length * SORTS }, () => []);

  /**
   * @param {World} world
   * @param {Camera} camera
   */
  draw(world, camera) {
    this.#lay(world, camera);
    prepare(this.#pen, camera.width, camera.height);
    const { width, height } = this.#pen.canvas;
    if (this.#image.width !== width || this.#image.height !== height) this.#image = new ImageData(width, height);
    const pixels = new Uint32Array(this.#image.data.buffer).fill(0);

    const signals = this.#batches.reduce((sum, slots, batch) => sum + (batch % SORTS === Sort.SIGNAL ? slots.length : 0), 0);
    const crowded = signals > 1000;
    for (const sorts of [[Sort.FIXED, Sort.LOOSE, NESTED], [Sort.SIGNAL], [Sort.PLAYER]]) {
      for (let look = 0; look < LOOK_COLOURS.length; look++) {
        for (const sort of sorts) {
          const slots = this.#batches[look * SORTS + sort];
          if (slots.length > 0) this.#stamp(pixels, stampOf(sort, look, radiusOf(sort, camera.scale, crowded)), slots);
        }
      }
    }
    this.#pen.putImageData(this.#image, 0, 0);
  }

  /**
   * The slots whose marks lie at the one nearest to a point, or none if that is far. Players and signals, which are
   * drawn larger, count as nearer.
   * @param {number} left
   * @param {number} top
   */
  at(left, top) {
    const near = this.#batches.flatMap((slots, batch) => {
      const lead = { [Sort.PLAYER]: 7, [Sort.SIGNAL]: 5 }[batch % SORTS] ?? 0;
      /** @param {number} slot */
      const distance = (slot) => Math.hypot(this.left[slot] - left, this.top[slot] - top) - lead;
      return slots.filter((slot) => distance(slot) < 10).map((slot) => ({ slot, distance: distance(slot) }));
    });
    const slots = near.sort((a, b) => a.distance - b.distance || a.slot - b.slot).map(({ slot }) => slot);
    return slots.filter((slot) => Math.hypot(this.left[slot] - this.left[slots[0]], this.top[slot] - this.top[slots[0]]) < 2);
  }

  /**
   * @param {World} world
   * @param {Camera} camera
   */
  #lay(world, camera) {
    if (this.left.length < world.length) [this.left, this.top] = [world.x.slice(), world.y.slice()];
    for (const slots of this.#batches) slots.length = 0;
    const picked = world.caption.viewers !== null;
    const recent = performance.now() - FLASH_MS;
    const fanned = camera.scale >= FAN_FROM;
    const spacing = radiusOf(NESTED, camera.scale, false) * 1.5;

    for (let slot = 0; slot < world.length; slot++) {
      if (world.map[slot] !== camera.map) continue;
      let sort = world.sort(slot);
      let left = camera.screenX(world.x[slot]);
      let top = camera.screenY(world.y[slot]);
      const nesting = sort < Sort.LOOSE ? 0 : world.nesting[slot];
      if (nesting > 0 && fanned) {
        const distance = Math.sqrt(220 + nesting * spacing * spacing);
        left += distance * Math.cos(nesting * GOLDEN_ANGLE);
        top += distance * Math.sin(nesting * GOLDEN_ANGLE);
      }
      this.left[slot] = left;
      this.top[slot] = top;
      if (sort < Sort.LOOSE || left < 0 || top < 0 || left >= camera.width || top >= camera.height) continue;
      if (world.height[slot] < camera.heights[0] || world.height[slot] >= camera.heights[1]) continue;
      if (nesting > 0 && sort < Sort.SIGNAL) {
        if (!fanned) continue;
        sort = NESTED;
      }
      let look = picked ? world.state(slot) : Look.NEUTRAL;
      if (world.changedAt[slot] > recent) look = look === State.PRESENT ? Look.ENTERED : Look.LEFT;
      else if (world.lag(slot) !== Lag.NONE) look = world.lag(slot) === Lag.RATE ? Look.SLOWED : Look.HELD_BACK;
      this.#batches[look * SORTS + sort].push(slot);
    }
  }

  /**
   * @param {Uint32Array} pixels
   * @param {Stamp} stamp
   * @param {number[]} slots
   */
  #stamp(pixels, { size, pixels: ink }, slots) {
    const { width, height } = this.#image;
    const ratio = devicePixelRatio;
    for (const slot of slots) {
      const left = ((this.left[slot] * ratio) | 0) - (size >> 1);
      const top = ((this.top[slot] * ratio) | 0) - (size >> 1);
      const right = Math.min(size, width - left);
      const bottom = Math.min(size, height - top);
      for (let y = Math.max(0, -top); y < bottom; y++) {
        for (let x = Math.max(0, -left); x < right; x++) {
          const at = (top + y) * width + left + x;
          const alpha = ink[y * size + x] >>> 24;
          // In place of blending, a pixel that is mostly covered takes the new colour.
          if (alpha > 127 || alpha > pixels[at] >>> 24) pixels[at] = ink[y * size + x];
        }
      }
    }
  }
}
