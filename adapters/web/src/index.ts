export { Client } from "./client.js";
export type { ClientEvent, ClientOptions } from "./client.js";
export type { Cause, Disconnect } from "./connection.js";
export { default as init, Replica } from "./replica.js";
export type { Applied, Change, EntityState, GameEvent, Kind, Placement, Pose, Quaternion, Vector } from "./replica.js";
