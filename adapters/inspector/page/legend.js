// The legend, drawn by the code that draws the marks, with a count for each state.

/** @import { World } from "./world.js" */
import { colour, element, find, penOf, prepare, setText, whole } from "./dom.js";
import { Look, drawMark } from "./marks.js";
import { Lag, Sort } from "./world.js";

/** @typedef {(pen: CanvasRenderingContext2D) => void} Icon */

/**
 * @param {string} text
 * @param {Icon} icon
 * @param {...Node} more
 */
function entry(text, icon, ...more) {
  const canvas = element("canvas", { ariaHidden: "true" });
  const pen = penOf(canvas);
  prepare(pen, 16, 16);
  pen.translate(8, 8);
  icon(pen);
  return element("li", {}, canvas, text, ...more);
}

/** @type {(sort: number, look: number) => Icon} */
const mark = (sort, look) => (pen) => drawMark(pen, sort, look, sort === Sort.PLAYER ? 6 : 4.5);

/** @type {(fill: string, stroke: string) => Icon} */
const box = (fill, stroke) => (pen) => {
  [pen.fillStyle, pen.strokeStyle] = [colour(fill), colour(stroke)];
  pen.fillRect(-6, -6, 12, 12);
  pen.strokeRect(-5.5, -5.5, 11, 11);
};

/** @type {(width: number, dashes: number[]) => Icon} */
const ring = (width, dashes) => (pen) => {
  pen.lineWidth = width;
  pen.strokeStyle = colour("sense");
  pen.setLineDash(dashes);
  pen.arc(0, 0, 6, 0, 2 * Math.PI);
  pen.stroke();
};

export class Legend {
  /** By look. */
  #counts = [0, 1, 2, 3, 4, 5].map(() => element("b", {}));

  constructor() {
    /** @type {(text: string, look: number) => HTMLElement} */
    const state = (text, look) => entry(text, mark(Sort.LOOSE, look), ...this.#counts.slice(look, look + 1));
    /** @type {(item: HTMLElement) => HTMLElement} */
    const live = (item) => Object.assign(item, { className: "live-only" });
    find("#states").append(
      state("Present", Look.PRESENT),
      live(state("Slowed by a rate", Look.SLOWED)),
      live(state("Held back", Look.HELD_BACK)),
      live(state("Waiting to enter", Look.WAITING)),
      Object.assign(state("Detached", Look.DETACHED), { id: "detached" }),
      state("Hidden", Look.HIDDEN),
      state("Entered", Look.ENTERED),
      state("Left", Look.LEFT),
    );
    find("#shapes").append(
      entry("Player", mark(Sort.PLAYER, Look.NEUTRAL)),
      entry("Signal", mark(Sort.SIGNAL, Look.NEUTRAL)),
      entry("Tier 0–1", mark(Sort.FIXED, Look.NEUTRAL)),
      entry("Other", mark(Sort.LOOSE, Look.NEUTRAL)),
      live(entry("Wall", box("wall", "wall"))),
      live(entry("Wall in the way", box("blocker", "blocker"))),
      live(entry("Chunk", box("map-chunk", "line"))),
      live(entry("Grid", box("grid-chunk", "neutral"))),
      entry("Viewer", ring(2, [])),
      entry("Square", box("raised", "present")),
      entry("Sense radius", ring(1, [3, 1.7])),
    );
  }

  /** @param {World} world */
  update(world) {
    find("#states").classList.toggle("idle", world.caption.viewers === null);
    const counts = [...world.counts, world.lags[Lag.RATE], world.lags[Lag.BUDGET]];
    this.#counts.forEach((node, look) => setText(node, world.caption.viewers ? whole(counts[look]) : ""));
  }
}
