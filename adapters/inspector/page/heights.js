// The two boxes that limit the map to some heights.

/** @import { MapView } from "./map.js" */
import { find, findInput, onAction } from "./dom.js";

/** @param {MapView} view */
export function attachHeights(view) {
  const inputs = [findInput("#lowest"), findInput("#highest")];
  const apply = () => {
    const [lowest, highest] = inputs.map((input) => input.valueAsNumber);
    view.camera.heights = [Number.isNaN(lowest) ? -Infinity : lowest, Number.isNaN(highest) ? Infinity : highest];
    find("#all-heights").hidden = inputs.every((input) => input.value === "");
    view.redraw();
  };
  for (const input of inputs) input.oninput = apply;
  /** @param {string} band The two heights with a comma between, or nothing for all. */
  const show = (band) => {
    inputs.forEach((input, at) => (input.value = band.split(",")[at] ?? ""));
    apply();
  };
  onAction("heights", show);
  return () => show("");
}
