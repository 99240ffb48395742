// Draws the scene from above, around the player. North is up.

import { Look } from "./scene.js";

/** @typedef {import("./scene.js").Thing} Thing */

/** In metres, as the server has them. */
const SIGHT = 18;
const VAGUE_STEP = 2;

const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const style = getComputedStyle(document.documentElement);

/** @param {string} name */
const colour = (name) => style.getPropertyValue(`--${name}`);

/** @typedef {Map<number | undefined, [fill: string, side: number]>} Squares */

/** @type {Squares} */
const STRUCTURE = new Map([
  [Look.wall, [colour("wall"), 1]],
  [Look.window, [colour("window"), 1]],
  [Look.door, [colour("door"), 0.84]],
  [Look.glassDoor, [colour("window"), 0.6]],
]);

/** @type {Squares} */
const FURNITURE = new Map([
  [Look.furniture, [colour("furniture"), 0.6]],
  [Look.item, [colour("furniture"), 0.24]],
]);

/** @param {import("./scene.js").Scene} scene */
export function draw({ things, own }) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  Object.assign(canvas, { width, height });
  if (!own) return;
  // Whole pixels for each metre and for the origin leave no seams between tiles.
  const scale = Math.max(1, Math.round(Math.min(width, height) / 26));
  pen.setTransform(scale, 0, 0, -scale, Math.round(width / 2 - own.x * scale), Math.round(height / 2 + own.y * scale));
  const all = [...things.values()];

  pen.fillStyle = colour("floor");
  pen.fillRect(own.x - SIGHT, own.y - SIGHT, 2 * SIGHT, 2 * SIGHT);
  drawSquares(all, FURNITURE);
  drawShadows(own, all.filter(({ look }) => look === Look.wall || look === Look.door));
  drawSquares(all, STRUCTURE);
  drawDusk(own, Math.max(width, height) / scale);
  for (const thing of all) {
    if (thing.isVague) drawSound(thing);
    else if (thing.look === Look.person || thing.look === Look.sneak) drawPerson(thing, thing === own, scale);
  }
}

/** @param {Thing[]} things @param {Squares} squares */
function drawSquares(things, squares) {
  for (const { x, y, look } of things) {
    const square = squares.get(look);
    if (!square) continue;
    const [fill, side] = square;
    pen.fillStyle = fill;
    pen.fillRect(x - side / 2, y - side / 2, side, side);
  }
}

/** Shades what lies behind each side of a wall that faces away from the eye. @param {Thing} eye @param {Thing[]} walls */
function drawShadows(eye, walls) {
  /** @param {number[]} corner @returns {[number, number]} */
  const far = ([x, y]) => [x + (x - eye.x) * 200, y + (y - eye.y) * 200];
  pen.beginPath();
  for (const { x, y } of walls) {
    /** @type {[number, number][]} */
    const corners = [[x - 0.5, y - 0.5], [x + 0.5, y - 0.5], [x + 0.5, y + 0.5], [x - 0.5, y + 0.5]];
    // One who stands in a door sees to both sides.
    if (Math.abs(x - eye.x) <= 0.5 && Math.abs(y - eye.y) <= 0.5) continue;
    corners.forEach((from, index) => {
      const to = corners[(index + 1) % 4];
      if ((to[0] - from[0]) * (eye.y - from[1]) <= (to[1] - from[1]) * (eye.x - from[0])) return;
      pen.moveTo(...from);
      for (const point of [to, far(to), far(from)]) pen.lineTo(...point);
    });
  }
  pen.fillStyle = `${colour("dark")}dd`;
  pen.fill();
}

/** Fades everything out toward the limit of sight. @param {Thing} eye @param {number} reach */
function drawDusk({ x, y }, reach) {
  const dusk = pen.createRadialGradient(x, y, SIGHT / 2, x, y, SIGHT);
  dusk.addColorStop(0, `${colour("dark")}00`);
  dusk.addColorStop(1, colour("dark"));
  pen.fillStyle = dusk;
  pen.fillRect(x - reach, y - reach, 2 * reach, 2 * reach);
}

/** @param {Thing} sound */
function drawSound({ x, y }) {
  pen.beginPath();
  pen.roundRect(x - VAGUE_STEP / 2, y - VAGUE_STEP / 2, VAGUE_STEP, VAGUE_STEP, 0.2);
  pen.fillStyle = `${colour("heard")}22`;
  pen.fill();
  Object.assign(pen, { strokeStyle: colour("heard"), lineWidth: 0.05 });
  pen.setLineDash([0.2, 0.15]);
  pen.stroke();
  pen.setLineDash([]);
}

/** @param {Thing} person @param {boolean} isOwn @param {number} scale */
function drawPerson({ x, y, look, name }, isOwn, scale) {
  const sneaks = look === Look.sneak;
  pen.beginPath();
  pen.arc(x, y, sneaks ? 0.26 : 0.33, 0, 2 * Math.PI);
  pen.fillStyle = pen.strokeStyle = colour(isOwn ? "you" : sneaks ? "sneak" : "person");
  pen.lineWidth = 0.14;
  if (sneaks) pen.stroke();
  else pen.fill();
  if (!name || isOwn) return;

  const label = pen.getTransform().transformPoint({ x, y });
  pen.save();
  pen.resetTransform();
  Object.assign(pen, { font: `${13 * devicePixelRatio}px system-ui, sans-serif`, textAlign: "center", lineJoin: "round" });
  Object.assign(pen, { fillStyle: colour("text"), strokeStyle: colour("dark"), lineWidth: 3 * devicePixelRatio });
  pen.strokeText(name, label.x, label.y - 0.6 * scale);
  pen.fillText(name, label.x, label.y - 0.6 * scale);
  pen.restore();
}
