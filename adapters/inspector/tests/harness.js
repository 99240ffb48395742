// Starts a game with an inspector on a free loopback port, and opens its page in Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const PURVIEW = process.env.PURVIEW ?? fileURLToPath(new URL("../../../target/release/purview", import.meta.url));

export function launchChromium() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-sync"] });
}

export function startPurview(args, address = "127.0.0.1:0") {
  return start(PURVIEW, [...args, ...(args[0] === "replay" ? [] : ["--threads", "1"]), "--inspect", address]);
}

/** Starts ../examples/test_game.rs, whose `order` gives it an order. */
export function startTestGame() {
  return start(fileURLToPath(new URL("../../../target/debug/examples/test_game", import.meta.url)), []);
}

async function start(program, args) {
  const child = spawn(program, args, { stdio: ["pipe", "ignore", "pipe"] });
  await once(child, "spawn");
  const exited = once(child, "exit");
  const stop = () => {
    child.kill();
    return exited;
  };
  const lines = [];
  for await (const line of createInterface(child.stderr)) {
    const url = line.match(/http:\/\/\S+/)?.[0];
    if (url) return { url, stop, order: (order) => child.stdin.write(`${order}\n`) };
    lines.push(line);
  }
  throw new Error(`purview gave no URL:\n${lines.join("\n")}`);
}

/** `errors` gathers what the console complains of, and any request that leaves the inspector. */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  page.setDefaultTimeout(20_000);
  const errors = [];
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("request", (request) => request.url().startsWith(url) || errors.push(`asked for ${request.url()}`));
  await page.goto(url);
  await page.locator("#connection", { hasText: /Live|Replay/ }).waitFor();
  return { page, errors };
}

/** Picks the first session of a name, and waits until the map shows what it sees. */
export async function pickSession(page, name) {
  await page.getByRole("searchbox", { name: "Filter sessions" }).fill(name);
  await page.locator("#sessions tbody tr", { hasText: name }).first().click();
  await page.locator("#states", { hasText: /Present[1-9]/ }).waitFor();
}

/** Chooses a result of a search, which also has the map follow it. Returns its id. */
export async function searchFor(page, text, index = 0) {
  await page.getByRole("combobox", { name: "Search entities" }).fill(text);
  const result = page.locator("#results li", { hasText: text }).nth(index);
  const id = await result.locator(".id").textContent();
  await result.click();
  await page.locator("#card-name").getByText(id, { exact: true }).waitFor();
  return id;
}

export const fact = (page, label) => page.locator(".facts > div", { has: page.getByText(label, { exact: true }) }).locator("dd");

/** How many pixels of a layer of the map have a colour of the style sheet. */
export function pixelsOf(page, colour, layer = "#marks") {
  return page.locator(layer).evaluate((canvas, name) => {
    const wanted = canvas.ownerDocument.defaultView.getComputedStyle(canvas).getPropertyValue(`--${name}`);
    const [red, green, blue] = wanted.match(/\w\w/g).map((hex) => parseInt(hex, 16));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((value, at) => at % 4 === 0 && value === red && data[at + 1] === green && data[at + 2] === blue).length;
  }, colour);
}

export async function eventually(what, holds) {
  for (const deadline = Date.now() + 20_000; !(await holds()); ) assert.ok(Date.now() < deadline, `never saw ${what}`);
}
