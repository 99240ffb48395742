// The lowest layer of the map: chunks, the outlines of grids, the chunks that a session's squares cover, and walls.
//
// Cells are drawn one by one, and only those near the screen: a path of thousands takes a browser far longer to fill.

/** @import { Camera } from "./camera.js" */
/** @import { Pose, World } from "./world.js" */
/** @import { Eye } from "./overlay.js" */
import { colour, penOf, prepare } from "./dom.js";

/** Chunks smaller than this many pixels get no lines. */
const LINES_FROM = 16;
/** Boxes shorter than this many pixels are left out. */
const BOXES_FROM = 10;
const NEIGHBOURS = [[1, 0], [-1, 0], [0, 1], [0, -1]];

/** @typedef {number[]} Cell Its x and y. */

/** @type {WeakMap<Cell[], Path2D>} */
const outlines = new WeakMap();

/**
 * @param {World} world
 * @param {Camera} camera
 * @param {Eye[]} eyes
 */
export function drawGround(world, camera, eyes) {
  const pen = penOf("#ground");
  prepare(pen, camera.width, camera.height);
  const { chunkSize, tileSize } = world.caption;
  const anchors = [...world.anchors].filter(([, pose]) => pose.map === camera.map);
  // The map itself lies under its grids.
  anchors.sort(([a], [b]) => Number(b === camera.map) - Number(a === camera.map));
  const reach = Math.hypot(camera.width, camera.height) / 2 / camera.scale;

  for (const [slot, pose] of anchors) {
    const cells = world.chunks.get(slot) ?? [];
    const shown = inSquare(cells, chunkSize, pose, camera, reach);
    camera.within(pen, pose, chunkSize, () => {
      fill(pen, shown, colour(slot === camera.map ? "map-chunk" : "grid-chunk"), pen.lineWidth / 2);
      for (const eye of eyes) {
        // It is the chunks that a square overlaps which decide the view.
        for (const side of eye.sides) fill(pen, inSquare(shown, chunkSize, pose, eye, side / 2), `${colour("present")}12`, 0);
      }
      pen.strokeStyle = colour("chunk-line");
      if (chunkSize * camera.scale >= LINES_FROM) for (const [x, y] of shown) pen.strokeRect(x, y, 1, 1);
      pen.strokeStyle = colour("grid-line");
      if (slot !== camera.map && shown.length > 0) pen.stroke(outlineOf(cells));
    });
    const tiles = inSquare(world.walls.get(slot) ?? [], tileSize, pose, camera, reach);
    camera.within(pen, pose, tileSize, () => fill(pen, tiles, colour("wall"), pen.lineWidth / 2));
    camera.within(pen, pose, 1, () => drawBoxes(pen, world.boxes.get(slot) ?? [], pose, camera, reach));
  }
}

/**
 * Fills the walls, and only outlines the floors, which would cover them.
 * @param {CanvasRenderingContext2D} pen
 * @param {number[][]} boxes
 * @param {Pose} pose
 * @param {Camera} camera
 * @param {number} reach
 */
function drawBoxes(pen, boxes, pose, camera, reach) {
  const [x, y] = onAnchor(pose, camera);
  const [lowest, highest] = camera.heights.map((height) => height - pose.height);
  [pen.fillStyle, pen.strokeStyle] = [colour("wall"), colour("grid-line")];
  for (const { 0: left, 1: low, 2: bottom, 3: right, 4: high, 5: top } of boxes) {
    if (right < x - reach || left > x + reach || high < y - reach || low > y + reach || top < lowest || bottom >= highest) continue;
    const [width, depth] = [right - left, high - low];
    if (Math.max(width, depth) * camera.scale < BOXES_FROM) continue;
    if (top - bottom < Math.min(width, depth)) pen.strokeRect(left, low, width, depth);
    else if (top > lowest) pen.fillRect(left, low, Math.max(width, pen.lineWidth), Math.max(depth, pen.lineWidth));
  }
}

/**
 * @param {Pose} pose
 * @param {{ x: number, y: number }} point On the map.
 */
function onAnchor(pose, point) {
  const [dx, dy, sin, cos] = [point.x - pose.x, point.y - pose.y, Math.sin(pose.angle), Math.cos(pose.angle)];
  return [dx * cos + dy * sin, dy * cos - dx * sin];
}

/**
 * Those of an anchor's cells that overlap a square aligned with it.
 * @param {Cell[]} cells
 * @param {number} size Of a cell.
 * @param {Pose} pose
 * @param {{ x: number, y: number }} centre On the map.
 * @param {number} half
 */
function inSquare(cells, size, pose, centre, half) {
  const [x, y] = onAnchor(pose, centre);
  const [left, right, low, high] = [x - half, x + half, y - half, y + half].map((edge) => Math.floor(edge / size));
  return cells.filter((cell) => cell[0] >= left && cell[0] <= right && cell[1] >= low && cell[1] <= high);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Cell[]} cells
 * @param {string} ink
 * @param {number} overlap Hides the seams between cells.
 */
function fill(pen, cells, ink, overlap) {
  pen.fillStyle = ink;
  for (const [x, y] of cells) pen.fillRect(x - overlap, y - overlap, 1 + 2 * overlap, 1 + 2 * overlap);
}

/**
 * The edges that have a cell on one side only.
 * @param {Cell[]} cells
 */
function outlineOf(cells) {
  const known = outlines.get(cells);
  if (known) return known;
  const [outline, taken] = [new Path2D(), new Set(cells.map(String))];
  for (const [x, y] of cells) {
    for (const [dx, dy] of NEIGHBOURS) {
      if (taken.has(`${x + dx},${y + dy}`)) continue;
      outline.moveTo(x + (1 + dx - dy) / 2, y + (1 + dy - dx) / 2);
      outline.lineTo(x + (1 + dx + dy) / 2, y + (1 + dy + dx) / 2);
    }
  }
  outlines.set(cells, outline);
  return outline;
}
