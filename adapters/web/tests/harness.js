// Starts the demo and its clients on loopback. The programs are those that `cargo test --workspace` and .ci/bindings build.

import { execFileSync, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const built = (name) => fileURLToPath(new URL(`../../../target/debug/${name}`, import.meta.url));

export function launchChromium() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-sync"] });
}

/** Runs a program until the test ends. */
export function start(t, program, args, env = {}) {
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"], env: { ...process.env, ...env } });
  t.after(() => child.kill());
  return { child, lines: createInterface(child.stdout) };
}

export async function startDemo(t, bots = 0) {
  const script = fileURLToPath(new URL("../demo/serve.js", import.meta.url));
  const { child, lines } = start(t, process.execPath, [script, "--bots", `${bots}`], { PURVIEW_DEMO: built("purview-web-demo") });
  const url = (await once(lines, "line"))[0].match(/http:\S+/)[0];
  return { url, invite: await (await fetch(`${url}invite.json`)).json(), stop: () => child.kill() };
}

/** `errors` gathers what the console complains of. The page gets `invite` in place of the server's own. */
export async function openPage(t, browser, url, invite) {
  const page = await browser.newPage({ viewport: { width: 900, height: 600 } });
  t.after(() => page.close());
  page.setDefaultTimeout(60_000);
  page.errors = [];
  page.on("console", (message) => message.type() === "error" && page.errors.push(message.text()));
  page.on("pageerror", (error) => page.errors.push(error.stack));
  if (invite) await page.route("**/invite.json", (route) => route.fulfill({ json: invite }));
  await page.goto(url);
  page.untilStatus = (hasText) => page.locator("#status", { hasText }).waitFor();
  return page;
}

/** Passes datagrams between a host and its clients, unless `isCut`. */
export async function startRelay(t, hostAddress) {
  const [front, backs] = [createSocket("udp4"), new Map()];
  const relay = { isCut: false };
  front.on("message", (datagram, { port }) => {
    if (!backs.has(port)) {
      const back = createSocket("udp4").bind(0, "127.0.0.1");
      backs.set(port, back.on("message", (answer) => relay.isCut || front.send(answer, port, "127.0.0.1")));
    }
    if (!relay.isCut) backs.get(port).send(datagram, Number(hostAddress.split(":")[1]), "127.0.0.1");
  });
  await once(front.bind(0, "127.0.0.1"), "listening");
  t.after(() => [front, ...backs.values()].forEach((socket) => socket.close()));
  return Object.assign(relay, { address: `127.0.0.1:${front.address().port}` });
}

export async function until(what, holds) {
  const deadline = Date.now() + 60_000;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${what}`);
    await sleep(20);
  }
}
