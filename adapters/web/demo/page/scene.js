// What there is to draw: one thing for each present entity.

/** As in the server's station.rs. */
export const Look = { wall: 0, window: 1, door: 2, glassDoor: 3, furniture: 4, item: 5, person: 6, sneak: 7 };

/** @typedef {{ x: number, y: number, look?: number, name?: string, isVague: boolean }} Thing */

export class Scene {
  /** @type {Map<bigint, Thing>} */
  things = new Map();
  /** @type {Thing | undefined} */
  own;
  #replica;

  /** @param {import("purview").Replica} replica */
  constructor(replica) {
    this.#replica = replica;
  }

  /** @param {import("purview").Applied} applied */
  mirror({ changes }) {
    for (const entity of new Set(changes.filter(({ type }) => type !== "moved").map((change) => change.entity))) {
      const state = this.#replica.get(entity);
      if (!state?.isPresent) {
        this.things.delete(entity);
        continue;
      }
      const [x, y] = (this.#replica.pose(entity) ?? state).position;
      const [look, name] = ["look", "name"].map((kind) => this.#replica.component(entity, kind));
      this.things.set(entity, { x, y, look: look?.[0], name: name && new TextDecoder().decode(name), isVague: state.isVague });
    }
    this.own = this.things.get(new DataView(this.#replica.note.buffer).getBigUint64(0, true));
  }

  /** @param {import("purview").Pose[]} poses */
  move(poses) {
    for (const { entity, position } of poses) {
      const thing = this.things.get(entity);
      if (thing) [thing.x, thing.y] = position;
    }
  }
}
