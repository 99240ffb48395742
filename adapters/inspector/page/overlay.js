// The top layer of the map: the session's squares and sense radii, the selected entity, and the scale.

/** @import { Description } from "./api.js" */
/** @import { Camera } from "./camera.js" */
/** @import { Marks } from "./marks.js" */
/** @import { World } from "./world.js" */
import { colour, decimal, penOf, prepare, roundNumber, senseName } from "./dom.js";
import { NONE } from "./world.js";

/**
 * A viewer, on the map that is shown. `sides` has each of its squares once, largest first.
 * @typedef {{ slot: number, x: number, y: number, angle: number, sides: number[], radii: number[] }} Eye
 */

/** Squares and circles smaller than this many pixels across get no label. */
const LABELS_FROM = 150;

/**
 * @param {World} world
 * @param {number} map
 * @returns {Eye[]}
 */
export function eyesOn(world, map) {
  return (world.caption.viewers ?? [])
    .filter(({ slot }) => world.map[slot] === map)
    .map(({ slot, offset, sides, radii }) => ({
      slot,
      x: world.x[slot] + offset[0],
      y: world.y[slot] + offset[1],
      angle: world.anchorOf(slot)?.angle ?? 0,
      sides: [...new Set(sides)],
      radii,
    }));
}

/**
 * @param {World} world
 * @param {Camera} camera
 * @param {Marks} marks
 * @param {Eye[]} eyes
 * @param {Description | null} selected
 */
export function drawOverlay(world, camera, marks, eyes, selected) {
  const pen = penOf("#overlay");
  prepare(pen, camera.width, camera.height);
  for (const eye of eyes) {
    drawRates(pen, camera, eye, world.caption.rates);
    drawEye(pen, camera, eye);
  }
  const slot = world.locate(selected?.id ?? null);
  if (selected && slot !== NONE && world.map[slot] === camera.map) {
    const [left, top] = [marks.left[slot], marks.top[slot]];
    drawEvidence(pen, world, camera, selected, [left, top], eyes);
    pen.strokeStyle = colour("bright");
    pen.lineWidth = 2;
    circle(pen, left, top, 13, []);
    label(pen, selected.name.length > 40 ? `${selected.name.slice(0, 39)}…` : selected.name, left, top - 27, "text");
  }
  drawScale(pen, camera);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {Eye} eye
 */
function drawEye(pen, camera, eye) {
  const [left, top] = [camera.screenX(eye.x), camera.screenY(eye.y)];
  pen.lineWidth = 1.25;
  for (const side of eye.sides) {
    const half = (side / 2) * camera.scale;
    pen.save();
    pen.translate(left, top);
    pen.rotate(-eye.angle);
    pen.strokeStyle = colour("present");
    pen.strokeRect(-half, -half, 2 * half, 2 * half);
    pen.restore();
    // Of the four edges, the label takes the one that is most nearly on top.
    const tilt = eye.angle - Math.round(eye.angle / (Math.PI / 2)) * (Math.PI / 2);
    if (2 * half < LABELS_FROM) continue;
    label(pen, `square ${decimal(side)}`, left - half * Math.sin(tilt), top - half * Math.cos(tilt), "present");
  }
  pen.strokeStyle = colour("sense");
  drawRadii(pen, camera, left, top, eye.radii, "", "sense");
  pen.lineWidth = 2.5;
  circle(pen, left, top, Math.min(16, Math.max(8, camera.scale * 1.3)), []);
}

/**
 * A dotted circle where each rate begins.
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {Eye} eye
 * @param {[number, number][]} rates
 */
function drawRates(pen, camera, eye, rates) {
  const [left, top] = [camera.screenX(eye.x), camera.screenY(eye.y)];
  [pen.lineWidth, pen.strokeStyle] = [1.25, colour("muted")];
  for (const [distance, period] of rates) {
    const pixels = distance * camera.scale;
    circle(pen, left, top, pixels, [1.5, 4]);
    if (2 * pixels >= LABELS_FROM) label(pen, `beyond: every ${period} ticks`, left - pixels * Math.SQRT1_2, top - pixels * Math.SQRT1_2, "muted");
  }
}

/**
 * What the verdict is about: the entity's signal, the line to the viewer, and the wall in the way.
 * @param {CanvasRenderingContext2D} pen
 * @param {World} world
 * @param {Camera} camera
 * @param {Description} selected
 * @param {[number, number]} mark
 * @param {Eye[]} eyes
 */
function drawEvidence(pen, world, camera, { signal, verdict }, mark, eyes) {
  pen.lineWidth = 1.25;
  pen.strokeStyle = colour("text");
  drawRadii(pen, camera, ...mark, signal ?? [], "signal: ", "text");
  const viewer = verdict?.viewer ?? NONE;
  if (world.map[viewer] === camera.map) {
    // An ally is none of the session's own viewers.
    const own = eyes.find(({ slot }) => slot === viewer);
    const [left, top] = [camera.screenX(own?.x ?? world.x[viewer]), camera.screenY(own?.y ?? world.y[viewer])];
    pen.beginPath();
    pen.moveTo(...mark);
    pen.lineTo(left, top);
    pen.stroke();
    pen.strokeStyle = colour("sense");
    if (!own) circle(pen, left, top, 10, []);
  }
  /** @type {(anchor: number, size: number, area: number[]) => void} */
  const highlight = (anchor, size, [x, y, width, depth]) => {
    const pose = world.anchors.get(anchor);
    pen.strokeStyle = colour("blocker");
    // A floor may cover the whole screen.
    pen.fillStyle = colour("blocker") + (Math.min(width, depth) > 1 ? "30" : "");
    if (pose) camera.within(pen, pose, size, () => [pen.fillRect, pen.strokeRect].forEach((draw) => draw.call(pen, x, y, width, depth)));
  };
  if (verdict?.wall) highlight(verdict.wall[0], world.caption.tileSize, [...verdict.wall[1], 1, 1]);
  if (verdict?.obstacle) {
    const [anchor, [least, most]] = verdict.obstacle;
    highlight(anchor, 1, [least[0], least[1], most[0] - least[0], most[1] - least[1]]);
  }
}

/**
 * A dashed circle for each distinct radius, labelled with its senses.
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {number} left
 * @param {number} top
 * @param {number[]} radii By sense.
 * @param {string} prefix
 * @param {string} ink
 */
function drawRadii(pen, camera, left, top, radii, prefix, ink) {
  for (const radius of new Set(radii.filter((reach) => reach > 0))) {
    const pixels = radius * camera.scale;
    circle(pen, left, top, pixels, [5, 4]);
    const senses = radii.flatMap((reach, sense) => (reach === radius ? [senseName(sense)] : []));
    if (2 * pixels >= LABELS_FROM) label(pen, `${prefix}${senses.join(", ")} ${decimal(radius)}`, left, top + pixels, ink);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 */
function drawScale(pen, camera) {
  const length = roundNumber(120 / camera.scale);
  const [pixels, top] = [length * camera.scale, camera.height - 20];
  const text = `${decimal(length)} ${length === 1 ? "unit" : "units"}`;
  plate(pen, 12, top - 10, pixels + pen.measureText(text).width + 24, 20);
  pen.fillStyle = colour("muted");
  pen.fillRect(20, top - 1, pixels, 2);
  pen.textAlign = "left";
  pen.textBaseline = "middle";
  pen.fillText(text, 28 + pixels, top + 0.5);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} left
 * @param {number} top
 * @param {number} radius
 * @param {number[]} dashes
 */
function circle(pen, left, top, radius, dashes) {
  // Dashing a circle far larger than the screen takes the browser very long.
  pen.setLineDash(radius < 5000 ? dashes : []);
  pen.beginPath();
  pen.arc(left, top, radius, 0, 2 * Math.PI);
  pen.stroke();
  pen.setLineDash([]);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} left Of its centre.
 * @param {number} top
 * @param {string} ink
 */
function label(pen, text, left, top, ink) {
  const width = pen.measureText(text).width + 12;
  plate(pen, left - width / 2, top - 9, width, 18);
  pen.fillStyle = colour(ink);
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.fillText(text, left, top + 0.5);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {...number} box Left, top, width and height.
 */
function plate(pen, ...box) {
  pen.fillStyle = colour("space");
  pen.beginPath();
  pen.roundRect(box[0], box[1], box[2], box[3], 4);
  pen.fill();
}
