// The WebAssembly replica against the native one, on the scripted game of adapters/c/tests/game.rs.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { init, Replica } from "purview";
import { built } from "./harness.js";

const module = readFileSync(new URL("../dist/replica_bg.wasm", import.meta.url));
await init({ module_or_path: module });

const native = execFileSync(built("examples/scripted_game"), { encoding: "utf8" }).split("\n");
const frames = native.filter((line) => line.startsWith("frame 0 ")).map((line) => Buffer.from(line.slice(8), "hex"));
const hex = (array = new Uint8Array()) => Buffer.from(array.buffer).toString("hex");

test("it acks, reports and ends as the native replica does", () => {
  const [replica, lines] = [new Replica(32), []];
  frames.forEach((frame, tick) => {
    const now = (1000 * tick) / 32;
    if (tick === 90) replica.requestRestart();
    for (let applied = tick % 7 !== 3 && replica.apply(frame, now); applied; applied = replica.catchUp(now)) {
      lines.push(`applied ${applied.changes.length} ${applied.events.map(({ payload }) => hex(payload)).join("")} ${hex(replica.note)}`);
    }
    lines.push(`moving ${replica.advance(now).length}`, `ack ${hex(replica.ack())}`);
  });
  for (const id of replica.present().sort()) {
    const { parent = 2n ** 64n - 1n, tick, senses, position, rotation, orientation } = replica.get(id);
    const numbers = Float32Array.of(...position, rotation, ...orientation, ...replica.mapPose(id).position);
    const values = [numbers, replica.component(id, "health"), replica.component(id, "name"), replica.links(id, "target")];
    lines.push(["entity", id, parent, tick, senses, ...values.map((value) => hex(value))].join(" "));
  }

  assert.deepEqual(lines, native.filter((line) => /^(applied|moving|ack|entity) /.test(line)));
  assert.ok(replica.present().length > 50);
  assert.deepEqual(replica.kinds()[0], { name: "health", size: 4, version: 2, holdsLinks: false });
});

test("bad input throws its cause, and changes nothing", () => {
  const replica = new Replica(32);
  const { changes } = replica.apply(frames[0], 0);
  const ack = replica.ack();

  assert.throws(() => replica.apply(frames[1].with(9, frames[1][9] ^ 1), 0), /checksum/);
  assert.throws(() => replica.apply(frames[1], NaN), /NaN is not a time/);
  assert.throws(() => replica.component(changes[0].entity, "helth"), /"helth"/);
  assert.throws(() => new Replica(0), /tick_rate/);

  assert.deepEqual(replica.ack(), ack);
  assert.equal(replica.get(12345n), undefined);
});

test("the module is at most 200 KB compressed", () => {
  assert.ok(gzipSync(module).length <= 200_000);
});
