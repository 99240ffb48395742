// Joins the demo's server, mirrors the replica into a scene, and sends the keys.

import { Client, init, Replica } from "purview";
import { draw } from "./draw.js";
import { input } from "./keys.js";
import { showEnd, showPlayers, showState, showTraffic } from "./panel.js";
import { Scene } from "./scene.js";

const TICK_RATE = 30;

/** @param {string} text */
const fromHex = (text) => Uint8Array.from(text.match(/../g) ?? [], (pair) => parseInt(pair, 16));

async function play() {
  showState("connecting");
  const [invite] = await Promise.all([fetch("invite.json").then((response) => response.json()), init()]);
  const client = new Client({ url: `https://${invite.address}`, token: invite.token, certificate: fromHex(invite.certificate), timeout: 5000 });
  const replica = new Replica(TICK_RATE);
  const scene = new Scene(replica);
  let bytes = 0;
  addEventListener("pagehide", () => client.close());

  // A timer goes on in a hidden tab, in which there are no pictures.
  setInterval(() => {
    const now = performance.now();
    for (const event of client.poll()) {
      if (event.type === "frame") {
        bytes += event.data.length;
        for (let applied = replica.apply(event.data, now); applied; applied = replica.catchUp(now)) scene.mirror(applied);
      } else if (event.type === "disconnected") showEnd(event);
      else if (event.type !== "message") showState(event.type === "suspended" ? "reconnecting" : "playing");
    }
    client.sendAck(replica.ack());
    client.sendUnreliable(input());
    showPlayers(scene);
  }, 1000 / TICK_RATE);

  setInterval(() => {
    showTraffic(scene.things.size, bytes);
    bytes = 0;
  }, 1000);

  requestAnimationFrame(function picture() {
    scene.move(replica.advance(performance.now()));
    draw(scene);
    requestAnimationFrame(picture);
  });
}

play().catch((/** @type {Error} */ error) => showEnd({ cause: "unreachable", reason: error.message }));
