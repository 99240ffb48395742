// Opens the guide's page from the project in the working directory, beside the demo's server, and waits until it shows a player.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { launchChromium, startDemo } from "./harness.js";

test("the guide's page joins and walks", async (t) => {
  const [{ url }, browser] = [await startDemo(t), await launchChromium()];
  t.after(() => browser.close());
  const [page, errors] = [await browser.newPage(), []];
  page.on("pageerror", (error) => errors.push(error.stack));
  await page.route(/main\.js|node_modules/, (route) => route.fulfill({ path: route.request().url().slice(url.length) }));

  // Chromium lets a page reach loopback only if its document has really come from there.
  await page.goto(`${url}invite.json`);
  await page.setContent(readFileSync("index.html", "utf8"));

  await page.getByText(/Player 1 is at 3[5-9]\./).waitFor({ timeout: 60_000 });
  assert.deepEqual(errors, []);
});
