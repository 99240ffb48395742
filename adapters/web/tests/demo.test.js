// The demo's page in Chromium.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { built, launchChromium, openPage, start, startDemo, startRelay, until } from "./harness.js";

const browser = await launchChromium();
after(() => browser.close());

/** The players that a page lists, as `{ "Player 2": [x, y] }`. */
async function seenBy(page) {
  const rows = (await page.locator("#players li").allTextContents()).map((row) => row.match(/(.*)at (.*), (.*)/));
  return Object.fromEntries(rows.map(([, name, x, y]) => [name, [Number(x), Number(y)]]));
}

async function joinPage(t, url, invite) {
  const page = await openPage(t, browser, url, invite);
  await page.untilStatus("Playing");
  return page;
}

async function walk(page, key, what, hasArrived) {
  await page.keyboard.down(key);
  await until(what, hasArrived);
  await page.keyboard.up(key);
}

test("two pages and a native client see each other move, and lose sight of each other behind a wall", async (t) => {
  const { url, invite } = await startDemo(t);
  const [first, second] = [await joinPage(t, url), await joinPage(t, url)];
  const native = start(t, built("examples/native"), [JSON.stringify(invite)]);
  let byNative = {};
  native.lines.on("line", (line) => (byNative = JSON.parse(line)));
  const views = async () => [await seenBy(first), await seenBy(second), byNative];
  await until("all see each other", async () => (await views()).map((view) => Object.keys(view).length).join() === "2,2,3");

  // They start in a crossing of corridors. Two walk into its southern and eastern arms, and have a block of rooms between them.
  native.child.stdin.write("0 -1\n");
  await until("both pages see the native client move", async () => (await views()).every((view) => view["Player 3"]?.[1] < 29));
  native.child.stdin.write("0 0\n");
  await walk(second, "ArrowRight", "the others see the second page move", async () => (await seenBy(first))["Player 2"]?.[0] > 41);
  await until("a wall is between them", async () => !(await seenBy(second))["Player 3"] && !byNative["Player 2"]);
  const [[x2, y2], [x3, y3]] = [(await seenBy(first))["Player 2"], (await seenBy(first))["Player 3"]];
  assert.ok(Math.hypot(x2 - x3, y2 - y3) < 18, "they are within the range of sight");

  const areApart = async () => !(await seenBy(second))["Player 1"] && !(await seenBy(first))["Player 2"];
  await walk(first, "KeyS", "the pages lose sight of each other", areApart);
  assert.deepEqual(Object.keys(await seenBy(first)), ["Player 3"]);
  assert.ok(byNative["Player 1"][1] < 33);
  assert.deepEqual([...first.errors, ...second.errors], []);
});

test("one who sneaks vanishes in plain sight", async (t) => {
  const { url } = await startDemo(t);
  const [watcher, thief] = [await joinPage(t, url), await joinPage(t, url)];
  await walk(thief, "KeyD", "the thief is 5 m away", async () => (await seenBy(watcher))["Player 2"]?.[0] > 38.5);

  await walk(thief, "Shift", "the thief has vanished", async () => !(await seenBy(watcher))["Player 2"]);

  await until("the thief is back", async () => (await seenBy(watcher))["Player 2"]);
});

test("it says when it is connecting, reconnecting, refused or cut off", async (t) => {
  const { url, invite, stop } = await startDemo(t, 20);
  const refused = await openPage(t, browser, url, { ...invite, token: "guess" });
  await refused.locator("#notice", { hasText: /Refused.*wrong token/s }).waitFor();

  const relay = Object.assign(await startRelay(t, invite.address), { isCut: true });
  const page = await openPage(t, browser, url, { ...invite, address: relay.address });
  await page.locator("#notice", { hasText: "Asking the server" }).waitFor();
  for (const [isCut, status] of [[false, "Playing"], [true, "Reconnecting"], [false, "Playing"]]) {
    relay.isCut = isCut;
    await page.untilStatus(status);
  }

  stop();
  await page.locator("#notice", { hasText: /Cut off.*shut down/s }).waitFor();
  await page.getByRole("button", { name: "Try again" }).waitFor();
});
