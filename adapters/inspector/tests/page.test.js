// Uses the page in Chromium as a person would, against the `purview` command.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before, beforeEach, describe, it } from "node:test";
import { PURVIEW, eventually, fact, launchChromium, openPage, pickSession, pixelsOf, searchFor, startPurview } from "./harness.js";

let browser, folder;
before(async () => ([browser, folder] = await Promise.all([launchChromium(), mkdtemp(join(tmpdir(), "purview-"))])));
after(() => Promise.all([browser.close(), rm(folder, { recursive: true, force: true })]));

/** Finds an entity that walks about, lets go of it, and then clicks its mark, which the map keeps at its centre. */
async function clickEntity(page, name, index) {
  const id = await searchFor(page, name, index);
  await page.getByRole("button", { name: "Clear the entity" }).click();
  // Another player may be passing over it. Clicking again goes down the pile.
  for (let clicks = 0; clicks < 10; clicks++) {
    await page.locator("#map").click();
    await page.locator("#card").waitFor();
    if ((await page.locator("#card-name .id").textContent()) === id) return;
  }
  assert.fail(`clicking the mark of ${name} ${id} did not select it`);
}

describe("on the generated station", () => {
  let sim, page, errors;
  before(async () => (sim = await startPurview(["sim", "station"])));
  after(() => sim.stop());
  beforeEach(async () => ({ page, errors } = await openPage(browser, sim.url)));
  afterEach(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });

  it("says why a player sees neither a ghost nor a sneak", async () => {
    await pickSession(page, "Player");

    await clickEntity(page, "Ghost", 0);
    assert.match(await page.locator("#verdict").innerText(), /^Hidden from Player\s+The viewer lacks its layer ghosts\.$/);

    await clickEntity(page, "Sneak", 5);
    // The sneak may be passing close by, so this waits until the player does not have it.
    const verdict = await page.locator("#verdict:is([data-state=hidden], [data-state=detached])").innerText();
    const [, distance] = verdict.match(/is ([\d.]+) from Player\s*\d+v\d+, whose sight picks it up within 2\.0\.$/) ?? [];
    assert.ok(Number(distance) >= 2, verdict);
    assert.equal(await fact(page, "Signal").innerText(), "sight 2");
  });

  it("marks what is present, hidden and detached, and entries as they happen", async () => {
    await eventually("the station", async () => (await pixelsOf(page, "neutral")) > 10_000);
    assert.equal(await pixelsOf(page, "present"), 0);
    await pickSession(page, "Ghost");
    for (const colour of ["present", "hidden", "bright", "detached-small"]) {
      await eventually(`a ${colour} mark`, async () => (await pixelsOf(page, colour)) > 0);
    }
  });

  it("charts time and bytes, and sorts the sessions", async () => {
    await page.locator("#time-summary", { hasText: /median \d+\.\d+ ms/ }).waitFor();
    assert.match(await page.locator("#stages").innerText(), /sessions\s+\d+\.\d+ ms/);
    assert.match(await page.locator("#bytes").innerText(), /state\s+[1-9][\d,]* B/);
    await page.getByRole("button", { name: "Ack", exact: true }).click();
    const delays = (await page.locator("#sessions td:nth-child(3)").allTextContents()).map(Number);
    assert.equal(delays.length, 200);
    assert.ok(delays[0] > delays.at(-1));
    assert.deepEqual(delays, delays.toSorted((a, b) => b - a));
  });

  it("can be used with the keyboard alone", async () => {
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const rows = page.locator("#sessions tbody tr");
    await rows.first().waitFor();
    // The filter, four headings, and then the rows.
    await press(...Array(6).fill("Tab"), "ArrowDown", "Enter");
    assert.equal(await rows.nth(1).getAttribute("aria-current"), "true");

    // The map now follows that session's player, whom Enter selects.
    await page.locator("#states", { hasText: /Present[1-9]/ }).waitFor();
    await press("Tab", "+", "+", "Enter");
    await page.locator("#verdict", { hasText: "Present for Ghost" }).waitFor();

    await press("Escape", "/");
    await page.keyboard.type("scoreboard");
    await page.getByRole("option", { name: /Scoreboard/ }).waitFor();
    await press("Enter");
    await fact(page, "Overridden for").getByText("everyone").waitFor();
  });
});

describe("on a world with protocol 2", () => {
  it("shows loss, repeats and an entity's period", async (test) => {
    const sim = await startPurview(["sim", "realm", "--entities", "1000", "--clients", "4", "--loss", "0.1"]);
    test.after(sim.stop);
    const { page, errors } = await openPage(browser, sim.url);
    await page.getByRole("button", { name: "Loss", exact: true }).click();
    await page.locator("#sessions td", { hasText: /^\d+\.\d% \+[1-9]$/ }).first().waitFor();

    await pickSession(page, "Player");
    await searchFor(page, "Map");
    await fact(page, "Updated").getByText("every tick").waitFor();
    await page.close();
    assert.deepEqual(errors, []);
  });
});

describe("on a graded world", () => {
  it("says which components the picked session reads, and why", async (test) => {
    const sim = await startPurview(["sim", "realm", "--graded", "--entities", "20000", "--clients", "2"]);
    test.after(sim.stop);
    const { page, errors } = await openPage(browser, sim.url);
    await pickSession(page, "Player");

    // The two are in one party, and the first is a sneak.
    await searchFor(page, "Player", 1);
    await page.locator("#readings .read", { hasText: "Reads stats A limited override lists it." }).waitFor();
    await page.locator("#readings .unread", { hasText: "Does not read inventory It is only for the entity's owner." }).waitFor();
    assert.equal(await fact(page, "Sensed by").innerText(), "no sense");
    assert.match(await fact(page, "Limited override").innerText(), /^group/);
    await page.close();
    assert.deepEqual(errors, []);
  });
});

describe("on a small map whose names look like markup", () => {
  const NAME = "<img src=x onerror=console.error(1)><b>&amp;";
  const MAP = `
meta: {format: 7}
entities:
- proto: ""
  entities:
  - {uid: 1, components: [{type: Transform}, {type: Map}]}
- proto: "${NAME}"
  entities:
  - {uid: 2, components: [{type: Transform, parent: 1, pos: "0.5,0.5"}]}
  - {uid: 3, components: [{type: Transform, parent: 2}]}
`;
  let args;
  before(async () => {
    args = ["sim", join(folder, "map.yml"), "--clients", "0"];
    await writeFile(args[1], MAP);
  });

  it("shows them as text", async (test) => {
    const sim = await startPurview(args);
    test.after(sim.stop);
    const { page, errors } = await openPage(browser, sim.url);
    await searchFor(page, NAME, 1);
    assert.equal(await page.locator("#card-name bdi").innerText(), `${NAME} #3`);
    assert.ok((await fact(page, "Parents").innerText()).startsWith(`${NAME} #2`));
    assert.equal(await page.locator("aside img, aside b").count(), 0);
    await page.close();
    assert.deepEqual(errors, []);
  });

  it("pans by dragging, and zooms about the pointer until what is nested shows", async (test) => {
    const sim = await startPurview(args);
    test.after(sim.stop);
    const { page, errors } = await openPage(browser, sim.url);
    const { x, y, width, height } = await page.locator("#map").boundingBox();
    const [left, top] = [x + width / 2 + 150, y + height / 2 - 80];
    await page.mouse.move(left - 150, top + 80);
    await page.mouse.down();
    await page.mouse.move(left, top, { steps: 3 });
    await page.mouse.up();
    await page.mouse.wheel(0, -600);

    // The first nested entity is up to 17 pixels from its parent, to the lower left.
    for (const [name, right, down] of [["#2", 0, 0], ["#3", -12, 11]]) {
      await page.locator("#map").evaluate((map) => new Promise((drawn) => map.ownerDocument.defaultView.requestAnimationFrame(drawn)));
      await page.mouse.click(left + right, top + down);
      await page.locator("#card-name", { hasText: name }).waitFor();
    }
    await page.close();
    assert.deepEqual(errors, []);
  });

  it("says when the server has gone, and goes on when it is back", async (test) => {
    const sim = await startPurview(args);
    test.after(sim.stop);
    const { page } = await openPage(browser, sim.url);
    await sim.stop();
    await page.getByText("Connection lost").waitFor();
    test.after((await startPurview(args, new URL(sim.url).host)).stop);
    await page.locator("#connection", { hasText: "Live" }).waitFor();
    assert.ok(await page.locator("#notice").isHidden());
    await page.close();
  });
});

describe("on a server with real clients", () => {
  it("shows a client come and go", async (test) => {
    const invite = join(folder, "invite");
    const server = await startPurview(["serve", "--entities", "1000", "--invite", invite]);
    test.after(server.stop);
    const { page, errors } = await openPage(browser, server.url);
    await page.getByText("No session is connected.").waitFor();
    await page.locator("#time-summary", { hasText: "median" }).waitFor();

    await eventually("the invite", () => existsSync(invite));
    const client = spawn(PURVIEW, ["join", "--invite", invite, "--clients", "1", "--seconds", "60"], { stdio: "ignore" });
    test.after(() => client.kill());
    await pickSession(page, "Player");
    client.kill();
    await page.locator("#viewpoint", { hasText: "All entities" }).waitFor();
    await page.close();
    assert.deepEqual(errors, []);
  });
});

describe("in the fog of war", () => {
  it("shows a session's group, a unit's team, and which ally sees an enemy", async (test) => {
    const sim = await startPurview(["sim", "fog", "--entities", "2000", "--clients", "2"]);
    test.after(sim.stop);
    const { page, errors } = await openPage(browser, sim.url);
    await pickSession(page, "Player");
    await fact(page, "Groups").getByRole("button", { name: /group\s*0v0/ }).click();
    assert.equal(await page.locator("#sessions tbody tr").count(), 1);

    // The first 200 units are this team's, and the next 200 the other's.
    const verdictOn = async (index) => {
      await page.getByRole("combobox", { name: "Search entities" }).fill(`${index}v0`);
      await page.locator("#results li", { hasText: "Unit" }).click();
      await page.locator("#card-name", { hasText: `Unit${index}v0` }).waitFor();
      return page.locator("#verdict").textContent();
    };
    assert.match(await verdictOn(5), /It sees for group0v0, which this session is in\.$/);
    let [enemy, ally] = [200];
    await eventually("an enemy in view", async () => (ally = (await verdictOn(++enemy)).match(/Unit(\d+)v0 has it in view for group0v0/)?.[1]));
    assert.ok(ally <= 200);
    assert.match(await fact(page, "Sees for").textContent(), /^group1v0$/);
    await page.close();
    assert.deepEqual(errors, []);
  });
});

describe("in a replay", () => {
  it("plays, pauses, steps and seeks, and goes back to the tick at which an entity left", async (test) => {
    const file = join(folder, "field.purview");
    execFileSync(PURVIEW, ["sim", "field", "--entities", "10000", "--clients", "1", "--ticks", "480", "--record", file]);
    const replay = await startPurview(["replay", file]);
    test.after(replay.stop);
    const { page, errors } = await openPage(browser, replay.url);
    const tick = async () => Number(await page.locator("#tick").innerText());
    const reaches = (wanted) => eventually(`tick ${wanted}`, async () => (await tick()) === wanted);
    const press = (name) => page.getByRole("button", { name, exact: true }).click();
    await reaches(2);
    await press("Play");
    await eventually("time to pass", async () => (await tick()) > 20);
    await press("Pause");
    await page.waitForTimeout(400);
    const paused = await tick();
    await press("Step on");
    await reaches(paused + 1);
    await page.keyboard.press(",");
    await reaches(paused);

    // The player walks away from what is beside it now.
    await pickSession(page, "Player");
    await page.keyboard.press("+");
    const { x, y, width, height } = await page.locator("#map").boundingBox();
    let step = 0;
    await eventually("something that leaves", async () => {
      await page.mouse.click(x + width / 2 + 60 + 11 * step++, y + height / 2);
      return page.locator("#history", { hasText: "Left" }).waitFor({ timeout: 500 }).then(() => true, () => false);
    });
    await page.getByRole("slider").fill("599");
    await reaches(601);
    const left = page.locator("#history").getByRole("button", { name: /^Left at tick/ }).last();
    const when = Number((await left.innerText()).match(/\d+/)[0]);
    await left.click();
    await reaches(when);
    await page.locator("#verdict", { hasText: "Hidden from Player" }).waitFor();
    await press("Step back");
    await page.locator("#verdict", { hasText: "Present for Player" }).waitFor();

    await page.reload();
    await reaches(when - 1);
    await page.close();
    assert.deepEqual(errors, []);
  });
});
