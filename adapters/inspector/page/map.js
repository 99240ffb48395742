// The map: holds the camera, and draws the three layers when something has changed.

/** @import { Description } from "./api.js" */
/** @import { World } from "./world.js" */
import { Camera } from "./camera.js";
import { element, find, refresh } from "./dom.js";
import { drawGround } from "./ground.js";
import { Marks } from "./marks.js";
import { drawOverlay, eyesOn } from "./overlay.js";
import { NONE, Sort, slotOf } from "./world.js";

/** How much of the map is shown round an entity that has been looked up. */
const CHUNKS_ACROSS = 6;

export class MapView {
  camera = new Camera();
  /** @type {Description | null} */
  selected = null;
  #world;
  #marks = new Marks();
  #menu = /** @type {HTMLSelectElement} */ (find("#maps"));
  #due = false;

  /** @param {World} world */
  constructor(world) {
    this.#world = world;
    const measure = () => {
      Object.assign(this.camera, { width: find("#map").clientWidth, height: find("#map").clientHeight });
      this.redraw();
    };
    measure();
    new ResizeObserver(measure).observe(find("#map"));
    this.#menu.onchange = () => {
      this.camera.map = slotOf(this.#menu.value);
      this.fit();
    };
  }

  /** Has the next picture choose a map and fit it. */
  reset() {
    Object.assign(this.camera, { map: NONE, following: null });
  }

  /** Takes in a new picture. */
  update() {
    const { maps } = this.#world.caption;
    refresh(this.#menu, maps, () => maps.map(({ id, name }) => element("option", { value: id }, `${name} ${id}`)));
    this.#menu.hidden = maps.length < 2;
    if (this.#world.sort(this.camera.map) !== Sort.MAP && maps.length > 0) {
      const following = this.camera.following;
      this.camera.map = slotOf(maps[0].id);
      this.fit();
      if (this.#world.locate(following) !== NONE) this.zoomTo(/** @type {string} */ (following));
    }
    find("#heights").hidden = !this.#world.hasHeights;
    this.redraw();
  }

  /** Shows all of the map. */
  fit() {
    const [world, camera] = [this.#world, this.camera];
    let [left, right, bottom, top] = [Infinity, -Infinity, Infinity, -Infinity];
    for (let slot = 0; slot < world.length; slot++) {
      if (world.map[slot] !== camera.map || world.sort(slot) < Sort.LOOSE) continue;
      [left, right] = [Math.min(left, world.x[slot]), Math.max(right, world.x[slot])];
      [bottom, top] = [Math.min(bottom, world.y[slot]), Math.max(top, world.y[slot])];
    }
    if (left > right) left = right = bottom = top = 0;
    Object.assign(camera, { x: (left + right) / 2, y: (bottom + top) / 2, following: null });
    const margin = 2 * world.caption.chunkSize;
    camera.span((right - left) * 1.05 + margin, (top - bottom) * 1.05 + margin);
    this.redraw();
  }

  /** Follows the picked session's first viewer, from far enough to show all that it can see. */
  frameViewer() {
    const viewer = this.#world.caption.viewers?.find(({ slot }) => this.#world.map[slot] !== NONE);
    if (!viewer) return;
    const across = 1.12 * Math.max(viewer.sides[0] + 2 * this.#world.caption.chunkSize, 2 * Math.max(...viewer.radii));
    this.camera.span(across, across);
    this.camera.following = this.#world.id(viewer.slot);
    this.redraw();
  }

  /**
   * Follows an entity, from near enough to tell it from its neighbours.
   * @param {string} id
   */
  zoomTo(id) {
    const [camera, before, across] = [this.camera, this.camera.scale, CHUNKS_ACROSS * this.#world.caption.chunkSize];
    camera.following = id;
    if (this.#world.locate(id) !== NONE) camera.span(across, across);
    camera.scale = Math.max(before, camera.scale);
    this.redraw();
  }

  /**
   * The ids of the entities at a point of the screen, likeliest first.
   * @param {number} left
   * @param {number} top
   */
  entitiesAt(left, top) {
    return this.#marks.at(left, top).map((slot) => this.#world.id(slot));
  }

  redraw() {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      this.#draw();
    });
  }

  #draw() {
    const [world, camera] = [this.#world, this.camera];
    if (world.length === 0) return;
    const followed = world.locate(camera.following);
    if (followed !== NONE) Object.assign(camera, { map: world.map[followed], x: world.x[followed], y: world.y[followed] });
    if (!this.#menu.hidden && document.activeElement !== this.#menu) this.#menu.value = world.id(camera.map);
    const eyes = eyesOn(world, camera.map);
    drawGround(world, camera, eyes);
    this.#marks.draw(world, camera);
    drawOverlay(world, camera, this.#marks, eyes, this.selected);
  }
}
