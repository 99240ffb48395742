// What the page says must be so, and must stay in reach. These tests use a game in which nothing happens by chance.

import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, it } from "node:test";
import { eventually, fact, launchChromium, openPage, pickSession, pixelsOf, searchFor, startTestGame } from "./harness.js";

let browser, game, page, errors;
before(async () => (browser = await launchChromium()));
after(() => browser.close());
beforeEach(async () => {
  game = await startTestGame();
  ({ page, errors } = await openPage(browser, game.url));
});
afterEach(async () => {
  await page.close();
  await game.stop();
  assert.deepEqual(errors, []);
});

const names = () => page.locator("#sessions tbody bdi").allTextContents();
const shows = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const searchBox = () => page.getByRole("combobox", { name: "Search entities" });
const focused = () => page.locator(":focus");

/** Changes whenever the map is panned or zoomed, as the scale and the viewer's squares are in that layer. */
const overlay = () => page.locator("#overlay").evaluate((canvas) => canvas.toDataURL());

it("ranks sessions by the mean of all ticks, though one sends in bursts, and says on what", async () => {
  await page.getByRole("button", { name: "Bytes", exact: true }).click();
  await pickSession(page, "Bursty");
  await page.getByRole("searchbox", { name: "Filter sessions" }).fill("");
  await page.mouse.move(700, 400);
  await page.waitForTimeout(1500);
  // Bursty has 3,000 bytes in one tick of 7 and nearly none in the rest, and Steady has 200 in each.
  for (let reading = 0; reading < 6; reading++) {
    assert.deepEqual(await names(), ["Alice", "Bursty", "Steady"]);
    const [, name, bytes] = (await page.locator("#bytes li").first().innerText()).match(/(\w+)\s+([\d,]+) B/);
    assert.ok(name === "cargo" && Math.abs(bytes - 3000 / 7) < 130, `${name} ${bytes}`);
    await page.waitForTimeout(400);
  }
});

it("does not say that nobody has what another session has by an override", async () => {
  await pickSession(page, "Alice");
  await searchFor(page, "Objective");
  await shows("#verdict", "no force or override brings it to this session");
  await fact(page, "Overridden for").getByRole("button", { name: "Steady" }).click();
  await shows("#verdict", /Present for Steady.*It is overridden for Steady/);
});

it("names and links what a reason is about, and has the wall in the way in the legend", async () => {
  await pickSession(page, "Alice");
  await searchFor(page, "Thief");
  await shows("#verdict", /A wall of Surface0v0 is between Alice\d+v0 and it\./);
  await eventually("the wall", async () => (await pixelsOf(page, "blocker", "#overlay")) > 0);
  await shows("#shapes", "Wall in the way");
  await page.locator("#verdict").getByRole("button", { name: "Alice" }).click();
  await shows("#card-name", "Alice");
});

it("gives a quick Enter the result for the text that is there, and zooms to it", async () => {
  await searchBox().fill("Console");
  await shows("#results li", "Console");
  const earlier = await pixelsOf(page, "neutral");
  await searchBox().fill("captain id");
  await page.keyboard.press("Enter");
  await shows("#card-name", "CaptainIDCard");
  await eventually("larger marks", async () => (await pixelsOf(page, "neutral")) > earlier);
});

it("finds a session by its number, and opens results past the fiftieth", async () => {
  await page.getByRole("searchbox", { name: "Filter sessions" }).fill("2");
  await eventually("one session", async () => String(await names()) === "Bursty");
  await searchBox().fill("2");
  await page.getByRole("option", { name: /session\s*Bursty/ }).click();
  await shows("#viewpoint", "Bursty");

  await searchBox().fill("crate");
  for (const last of [49, 99]) {
    await shows("#results li", `Crate ${last}`);
    await page.getByRole("option", { name: "Show more of 120" }).click();
  }
  await page.getByRole("option", { name: /Crate 119/ }).click();
  await shows("#card-name", "Crate 119");
});

it("lets sessions come and go under the pointer and the focus, and says that the order is held", async () => {
  await page.getByRole("button", { name: "Bytes", exact: true }).click();
  const alice = page.locator("#sessions tbody tr", { hasText: "Alice" });
  await alice.hover();
  await alice.focus();
  await shows("#order-note", "Order held");
  game.order("join Zed");
  game.order("leave Steady");
  await eventually("the new list", async () => String((await names()).toSorted()) === "Alice,Bursty,Zed");
  assert.match(await focused().innerText(), /Alice/);

  await page.mouse.move(700, 400);
  await eventually("the note to go", async () => (await page.locator("#order-note").innerText()) === "");
  game.order("leave Alice");
  await eventually("the focus to pass on", async () => !(await names()).includes("Alice"));
  assert.match(await focused().innerText(), /Bursty|Zed/);
});

it("shows the budget, and what it holds back on the map, in the legend and on the card", async () => {
  await pickSession(page, "Alice");
  await shows("#states", /Held back0/);
  assert.equal(await fact(page, "Byte budget").innerText(), "none");
  game.order("budget 128");
  await fact(page, "Byte budget").getByText("128 B a frame").waitFor();
  await shows("#states", /Held back3\d/);
  await eventually("held-back marks", async () => (await pixelsOf(page, "held-back")) > 0);
  await fact(page, "Stalest").getByRole("button", { name: "Gear" }).click();
  await shows("#verdict", /Held back by the byte budget: last updated \d+ ticks? ago\./);
});

it("takes Escape, + and 0 after a pick and after a search", async () => {
  const changes = async (key) => {
    await page.waitForTimeout(100);
    const earlier = await overlay();
    await page.keyboard.press(key);
    await eventually(`${key} to move the map`, async () => (await overlay()) !== earlier);
  };
  await pickSession(page, "Alice");
  await changes("+");
  await changes("0");
  await searchFor(page, "Console");
  await changes("+");
  await changes("0");
  await page.keyboard.press("Escape");
  await page.locator("#card").waitFor({ state: "hidden" });

  await searchBox().fill("Rat");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Escape");
  await shows("#viewpoint", "All entities");
});

it("keeps the focus on a link while its list is rebuilt", async () => {
  await searchFor(page, "Surface");
  await fact(page, "Held by").getByRole("button", { name: "Bursty" }).focus();
  game.order("leave Alice");
  await fact(page, "Held by").getByText("Alice").waitFor({ state: "detached" });
  assert.match(await focused().innerText(), /Bursty/);
});

it("does not relabel the last picture while disconnected", async () => {
  await pickSession(page, "Alice");
  await game.stop();
  await page.getByText("Connection lost").waitFor();
  await page.getByRole("searchbox", { name: "Filter sessions" }).fill("");
  await page.locator("#sessions tbody tr", { hasText: "Steady" }).click();
  await page.waitForTimeout(700);
  assert.match(await page.locator("#viewpoint").innerText(), /Alice/);
  errors = errors.filter((error) => !error.includes("net::ERR_"));
});

it("keeps the choices through a reload, and drops them in another world", async () => {
  await pickSession(page, "Alice");
  await searchFor(page, "Console");
  const address = page.url();
  await page.reload();
  await shows("#verdict", "Present for Alice");
  await shows("#card-name", "Console");

  game.order("restart");
  await shows("#viewpoint", "All entities");
  assert.ok(await page.locator("#card").isHidden());

  await page.goto("about:blank");
  await page.goto(address);
  await shows("#sessions tbody", "Alice again");
  assert.deepEqual([await page.locator("#viewpoint").innerText(), await page.locator("#card").isHidden()], ["All entities", true]);
});

it("says nothing more of an entity that has despawned", async () => {
  await searchFor(page, "Console");
  await fact(page, "Held by").getByText("Alice").waitFor();
  game.order("despawn Console");
  await shows("#verdict", "This entity has despawned.");
  assert.equal((await page.locator("#facts").innerText()).trim(), "");
});

it("shows one of several maps, and goes to the map of what is found", async () => {
  const menu = page.getByRole("combobox", { name: "Which map" });
  const surface = await pixelsOf(page, "wall", "#ground");
  assert.ok(surface > 0);
  await menu.selectOption({ label: "Cellar 1v0" });
  await eventually("a map with no walls", async () => (await pixelsOf(page, "wall", "#ground")) === 0);
  await page.locator("#map").click();
  await shows("#card-name", "Rat");

  await searchFor(page, "Console");
  await eventually("the surface", async () => (await menu.inputValue()) === "0v0");
});

it("shows values as text, and all of many kinds of component", async () => {
  await pickSession(page, "Alice");
  await searchFor(page, "CaptainIDCard");
  assert.match(await fact(page, "Components").innerText(), /health\s*2\sB\s+70\s+motto\s*19\sB\s+"<b>Trust<\/b> nobody"\s+friend\s*8\sB\s+Alice/);

  await searchFor(page, "Console");
  await fact(page, "Components").getByRole("button", { name: "and 193 more" }).click();
  await fact(page, "Components").getByText("1199", { exact: true }).waitFor();
  assert.equal(await page.locator("#readings li").count(), 201);
});

it("gives the floor that an entity is on, and shows that floor alone", async () => {
  await pickSession(page, "Alice");
  await searchFor(page, "Lodger");
  await shows("#verdict", /A wall or a floor of Surface0v0 is between Alice/);
  await fact(page, "Floor").getByText("at 4, no ceiling.").waitFor();
  await eventually("the ground floor", async () => (await pixelsOf(page, "present")) > 0);
  await page.getByRole("button", { name: "Show only this" }).click();
  await eventually("the upper floor alone", async () => (await pixelsOf(page, "present")) === 0);
  assert.ok((await pixelsOf(page, "hidden-large")) > 0);
  await page.getByRole("button", { name: "All", exact: true }).click();
  await eventually("both floors", async () => (await pixelsOf(page, "present")) > 0);
});
