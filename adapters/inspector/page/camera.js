// Which part of which map is on the screen. The second ground axis points up.

/** @import { Pose } from "./world.js" */
import { NONE } from "./world.js";

const [MIN_SCALE, MAX_SCALE] = [1e-5, 400];

export class Camera {
  map = NONE;
  /** The point of the map at the centre. */
  x = 0;
  y = 0;
  /** CSS pixels for each unit of the map. */
  scale = 4;
  /** Only what is from the first height up to the second is shown. */
  heights = [-Infinity, Infinity];
  width = 1;
  height = 1;
  /** @type {string | null} The entity that stays at the centre until the user pans. */
  following = null;

  /** @param {number} x */
  screenX(x) {
    return this.width / 2 + (x - this.x) * this.scale;
  }

  /** @param {number} y */
  screenY(y) {
    return this.height / 2 - (y - this.y) * this.scale;
  }

  /**
   * @param {number} right In pixels.
   * @param {number} down
   */
  pan(right, down) {
    this.following = null;
    this.x += right / this.scale;
    this.y -= down / this.scale;
  }

  /**
   * Zooms about a point of the screen, or about the entity that is followed.
   * @param {number} factor
   */
  zoom(factor, left = this.width / 2, top = this.height / 2) {
    const before = this.scale;
    this.scale = Math.min(MAX_SCALE, Math.max(MIN_SCALE, before * factor));
    if (this.following !== null) return;
    this.x += (left - this.width / 2) * (1 / before - 1 / this.scale);
    this.y -= (top - this.height / 2) * (1 / before - 1 / this.scale);
  }

  /**
   * Zooms so that this much of the map fits.
   * @param {number} width
   * @param {number} height
   */
  span(width, height) {
    this.zoom(Math.min(this.width / width, this.height / height) / this.scale);
  }

  /**
   * Runs `draw` with the pen on an anchor's lattice of cells, and a line width of one pixel.
   * @param {CanvasRenderingContext2D} pen
   * @param {Pose} pose
   * @param {number} size Of a cell.
   * @param {() => void} draw
   */
  within(pen, { x, y, axes: [forward, left] }, size, draw) {
    pen.save();
    pen.translate(this.screenX(x), this.screenY(y));
    pen.scale(this.scale * size, -this.scale * size);
    pen.transform(forward[0], forward[1], left[0], left[1], 0, 0);
    pen.lineWidth = 1 / (this.scale * size);
    draw();
    pen.restore();
  }
}
