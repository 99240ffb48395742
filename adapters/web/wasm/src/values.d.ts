export type Vector = [x: number, y: number, z: number];
export type Quaternion = [x: number, y: number, z: number, w: number];

/** What a frame did. */
export interface Applied {
  /** A parent arrives before its children, and departs after them. */
  changes: Change[];
  events: GameEvent[];
  /** How many reliable events a fresh start dropped. */
  eventsLost: number;
}

/** One difference that a frame made. What has `left` is detached, and may later have `reentered`. */
export type Change =
  | { type: "entered" | "reentered" | "moved" | "reparented" | "sensesChanged"; entity: bigint }
  | { type: "left" | "despawned" | "forgotten"; entity: bigint }
  | { type: "componentSet" | "componentRemoved" | "relinked"; entity: bigint; kind: string };

/** An event from an entity, its `source`, or else from a `position` on a `map`. */
export interface GameEvent {
  kind: string;
  source?: bigint;
  map?: bigint;
  position?: Vector;
  payload: Uint8Array;
}

export interface Placement {
  position: Vector;
  /** About the up axis, in radians. */
  rotation: number;
  orientation: Quaternion;
}

/** Where to draw an entity. */
export interface Pose extends Placement {
  entity: bigint;
}

/** An entity as the frames have left it, within its parent. */
export interface EntityState extends Placement {
  kind: "map" | "grid" | "plain";
  parent?: bigint;
  /** The latest tick at which it is known to have had this state. */
  tick: number;
  /** The senses by which the session has it, if the server reports them. Sight is 1, hearing 2 and smell 4. */
  senses?: number;
  /** If not, it is detached. */
  isPresent: boolean;
  /** Whether only vague senses find it. */
  isVague: boolean;
  isPart: boolean;
}

/** A kind of component. One without a `size` may have any. */
export interface Kind {
  name: string;
  size?: number;
  version: number;
  holdsLinks: boolean;
}
