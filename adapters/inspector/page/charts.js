// The charts of tick time by stage and of bytes by kind.

/** @import { Part, StageHistory } from "./api.js" */
import { colour, element, find, penOf, prepare, roundNumber, setText, whole } from "./dom.js";

/** As many as the server keeps. */
const TICKS = 300;
const SERIES = 8;

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @type {(values: number[], share: number) => number} */
const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];

/** @param {number} time */
const milliseconds = (time) => `${time.toFixed(time < 10 ? 2 : 1)} ms`;

/** @param {StageHistory[]} stages */
export function showTimes(stages) {
  if (stages.length === 0) {
    setText(find("#time-summary"), "The game has not timed its ticks");
    return;
  }
  const totals = stages[0].milliseconds.map((_, tick) => sum(stages.map((stage) => stage.milliseconds[tick])));
  setText(find("#time-summary"), `median ${milliseconds(quantile(totals, 0.5))} · 99th percentile ${milliseconds(quantile(totals, 0.99))}`);
  const keys = stages.map((stage, at) => {
    const swatch = element("i", {});
    swatch.style.background = colour(`series-${at % SERIES}`);
    return element("li", {}, swatch, stage.name, element("span", {}, milliseconds(quantile(stage.milliseconds, 0.5))));
  });
  find("#stages").replaceChildren(...keys);
  plotTimes(stages, totals);
}

/**
 * @param {StageHistory[]} stages
 * @param {number[]} totals
 */
function plotTimes(stages, totals) {
  const pen = penOf("#time-chart");
  const { clientWidth: width, clientHeight: height } = pen.canvas;
  prepare(pen, width, height);
  const [left, top, bottom] = [48, 6, height - 18];
  // A rare spike runs off the top, so that it does not flatten the rest.
  const high = Math.max(0.001, quantile(totals, 0.98) * 1.1);
  const step = roundNumber(high / 1.6);
  const lines = Math.ceil(high / step);
  /** @param {number} time */
  const y = (time) => Math.round(bottom - Math.min(1, time / (lines * step)) * (bottom - top));
  /** @param {number} tick */
  const x = (tick) => Math.round(left + ((TICKS - totals.length + tick) / TICKS) * (width - left));

  pen.textBaseline = "middle";
  pen.textAlign = "right";
  for (let line = 0; line <= lines; line++) {
    pen.fillStyle = colour("line");
    pen.fillRect(left, y(line * step), width - left, 1);
    pen.fillStyle = colour("muted");
    pen.fillText(`${Number((line * step).toPrecision(3))} ms`, left - 6, y(line * step));
  }
  pen.fillText("now", width, height - 6);
  pen.textAlign = "left";
  pen.fillText(`${TICKS} ticks ago`, left, height - 6);

  // Whole pixels keep the colours from bleeding into each other.
  for (let tick = 0; tick < totals.length; tick++) {
    let below = 0;
    stages.forEach((stage, at) => {
      const above = below + stage.milliseconds[tick];
      pen.fillStyle = colour(`series-${at % SERIES}`);
      pen.fillRect(x(tick), y(above), Math.max(1, x(tick + 1) - x(tick)), y(below) - y(above));
      below = above;
    });
  }
}

/**
 * @param {Part[]} parts
 * @param {string} frame Which frame they make up.
 */
export function showBytes(parts, frame) {
  const longest = Math.max(1, ...parts.map(({ bytes }) => bytes));
  const bars = parts.toSorted((a, b) => b.bytes - a.bytes).map(({ name, component, bytes }) => {
    const bar = element("i", {});
    bar.style.width = `${(100 * bytes) / longest}%`;
    const cells = [element("bdi", { title: name }, name), bar, element("span", {}, `${bytes < 10 ? bytes.toFixed(1) : whole(bytes)} B`)];
    return element("li", { className: component ? "component" : "" }, ...cells);
  });
  find("#bytes").replaceChildren(...bars);
  setText(find("#bytes-summary"), `${whole(sum(parts.map(({ bytes }) => bytes)))} B ${frame}`);
}
