// The WebTransport client in Chromium, against a host that echoes.

import assert from "node:assert/strict";
import { once } from "node:events";
import { after, test } from "node:test";
import { built, launchChromium, start, startDemo, startRelay, until } from "./harness.js";

const browser = await launchChromium();
after(() => browser.close());

/** A blank page with a `client`, whose events gather in `news` and `messages`. */
async function join(t, { origin, timeout } = {}) {
  const { url } = await startDemo(t);
  const { lines } = start(t, built("examples/echo"), [origin ?? url]);
  const { address, certificate } = JSON.parse((await once(lines, "line"))[0]);
  const [relay, page, gone] = [await startRelay(t, address), await browser.newPage(), []];
  lines.on("line", (line) => gone.push(line));
  t.after(() => page.close());
  await page.goto(`${url}invite.json`);
  await page.evaluate(async (options) => {
    const { Client, init, Replica } = await import("/purview/index.js");
    await init();
    const client = new Client({ ...options, token: "", certificate: Uint8Array.from(options.certificate) });
    const { news, messages, replica } = Object.assign(window, { client, news: [], messages: [], replica: new Replica(30) });
    setInterval(() => {
      for (const event of client.poll()) {
        if (event.type === "frame") for (let more = replica.apply(event.data, 0); more; ) more = replica.catchUp(0);
        else if (event.type === "message") messages.push([event.data.at(-1), event.data.length]);
        else news.push(Object.values(event).join(" ").trim());
      }
      client.sendAck(replica.ack());
    }, 33);
  }, { url: `https://${relay.address}`, certificate, timeout });
  const news = () => page.evaluate(() => window.news);
  return { page, relay, gone, news, untilNews: (count) => until(`${count} events`, async () => (await news()).length >= count) };
}

test("a large frame and both sorts of message arrive, and leaving is reported", async (t) => {
  const { page, gone, untilNews } = await join(t);
  await untilNews(1);

  await page.waitForFunction(() => window.replica.component(0n, "noise")?.length === 50_000);
  await page.evaluate(() => window.client.sendReliable(new Uint8Array(65_536).fill(7)));
  await page.waitForFunction(() => window.messages.length === 1);
  await page.waitForFunction(() => window.client.sendUnreliable(new Uint8Array(1024)) ?? window.messages.length > 1);

  assert.deepEqual(await page.evaluate(() => window.messages.slice(0, 2)), [[7, 65_536], [0, 1024]]);
  await assert.rejects(page.evaluate(() => window.client.sendUnreliable(new Uint8Array(1025))), /past the limit of 1024/);
  await page.evaluate(() => window.client.close());
  await until("the host has noticed", () => gone.length);
  assert.deepEqual(gone, ["closed by the other end"]);
});

test("a closed tab is reported as having left", async (t) => {
  const { page, gone, untilNews } = await join(t);
  await untilNews(1);

  await page.close();

  await until("the host has noticed", () => gone.length);
  assert.deepEqual(gone, ["closed by the other end"]);
});

test("a kick comes with its reason", async (t) => {
  const { page, news, untilNews } = await join(t);
  await untilNews(1);

  await page.evaluate(() => window.client.sendReliable(new Uint8Array()));

  await untilNews(2);
  assert.deepEqual(await news(), ["joined", "disconnected kicked <b>bye</b>"]);
});

test("a host that does not tick is not taken for lost", async (t) => {
  const { page, news, untilNews } = await join(t, { timeout: 3000 });
  await untilNews(1);

  await page.evaluate(() => window.client.sendReliable(Uint8Array.of(255)));
  await page.waitForTimeout(4500);

  assert.deepEqual(await news(), ["joined"]);
});

test("leaving while suspended ends the session, though the old connection still lives", async (t) => {
  const { page, relay, gone, untilNews } = await join(t, { timeout: 3000 });
  await untilNews(1);
  relay.isCut = true;
  await untilNews(2);

  await page.evaluate(() => window.client.close());
  relay.isCut = false;

  await until("the host has noticed", () => gone.length);
  assert.deepEqual(gone, ["closed by the other end"]);
});

test("a page from another site does not get in", async (t) => {
  const { news, untilNews } = await join(t, { origin: "https://example.com" });

  await untilNews(1);

  assert.match((await news())[0], /^disconnected unreachable/);
});

test("after an outage it resumes, and each reliable message arrives once and in order", async (t) => {
  const { page, relay, news, untilNews } = await join(t, { timeout: 3000 });
  const send = (first) => page.evaluate((from) => [0, 1, 2].forEach((step) => window.client.sendReliable(Uint8Array.of(from + step))), first);
  await untilNews(1);

  await send(1);
  relay.isCut = true;
  await send(4);
  await untilNews(2);
  await send(7);
  const tick = await page.evaluate(() => window.replica.tick ?? 0);
  await page.waitForTimeout(Number(process.env.OUTAGE_MS ?? 6000));
  relay.isCut = false;
  await untilNews(3);
  await send(10);

  await page.waitForFunction((last) => window.messages.at(-1)?.[0] === 12 && window.replica.tick > last, tick);
  assert.deepEqual(await page.evaluate(() => window.messages.map(([value]) => value)), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
  assert.deepEqual(await news(), ["joined", "suspended", "resumed"]);
});
