// Pointer and keyboard control of the map.

/** @import { MapView } from "./map.js" */
import { find } from "./dom.js";

const ZOOM_STEP = 1.5;
const PAN_STEP = 60;
/** A press that moves fewer pixels than this is a click. */
const CLICK_SLACK = 4;

/**
 * Whether a key is neither typed into a box nor meant for the browser.
 * @param {KeyboardEvent} event
 */
export function isCommand({ target, ctrlKey, metaKey, altKey }) {
  return !(ctrlKey || metaKey || altKey || (target instanceof HTMLInputElement && target.type !== "range"));
}

/**
 * @param {MapView} view
 * @param {(ids: string[]) => void} onClick Gets the entities that were clicked, perhaps none.
 */
export function attachControls(view, onClick) {
  const [node, camera] = [find("#map"), view.camera];
  /** @type {{ x: number, y: number } | null} */
  let grip = null;

  node.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    node.setPointerCapture(event.pointerId);
    grip = event;
  };
  node.onpointermove = (event) => {
    if (!grip || !event.isPrimary) return;
    const [right, down] = [grip.x - event.x, grip.y - event.y];
    if (!node.classList.contains("dragging") && Math.hypot(right, down) < CLICK_SLACK) return;
    node.classList.add("dragging");
    grip = event;
    camera.pan(right, down);
    view.redraw();
  };
  node.onpointerup = (event) => {
    if (grip && !node.classList.contains("dragging")) onClick(view.entitiesAt(event.offsetX, event.offsetY));
  };
  node.onlostpointercapture = () => {
    grip = null;
    node.classList.remove("dragging");
  };

  /** @param {WheelEvent} event */
  const onWheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    camera.zoom(Math.exp(-pixels / 400), event.offsetX, event.offsetY);
    view.redraw();
  };
  node.addEventListener("wheel", onWheel, { passive: false });

  /** @type {Record<string, (step: number) => void>} */
  const actions = {
    ArrowLeft: (step) => camera.pan(-step, 0),
    ArrowRight: (step) => camera.pan(step, 0),
    ArrowUp: (step) => camera.pan(0, -step),
    ArrowDown: (step) => camera.pan(0, step),
    "+": () => camera.zoom(ZOOM_STEP),
    "=": () => camera.zoom(ZOOM_STEP),
    "-": () => camera.zoom(1 / ZOOM_STEP),
    0: () => view.fit(),
    Enter: () => onClick(view.entitiesAt(camera.width / 2, camera.height / 2)),
  };
  /** @param {string} key */
  const act = (key, step = PAN_STEP) => {
    actions[key](step);
    view.redraw();
  };
  // Arrows and Enter mean something else on every other control.
  document.addEventListener("keydown", (event) => {
    const key = event.key;
    if (!Object.hasOwn(actions, key) || !isCommand(event) || (key.length > 1 && event.target !== node)) return;
    event.preventDefault();
    act(key, event.shiftKey ? PAN_STEP / 10 : PAN_STEP);
  });
  find("#zoom-in").onclick = () => act("+");
  find("#zoom-out").onclick = () => act("-");
  find("#fit").onclick = () => act("0");
}
