// Starts the demo's game server, and serves its page on loopback.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";

/** @type {Record<string, string>} */
const TYPES = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".json": "application/json",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

/** @param {string} route @param {string} folder @returns {[string, URL][]} */
function filesOf(route, folder) {
  const url = new URL(folder, import.meta.url);
  return readdirSync(url).map((name) => [route + name, new URL(name, url)]);
}

async function main() {
  const { values } = parseArgs({ options: { port: { type: "string", default: "0" }, bots: { type: "string" } } });
  const files = new Map([...filesOf("/", "page/"), ...filesOf("/purview/", "../dist/")]);
  const server = createServer().listen(Number(values.port), "127.0.0.1");
  await once(server, "listening");
  const host = `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;

  const [program, ...cargo] = process.env.PURVIEW_DEMO ? [process.env.PURVIEW_DEMO] : "cargo run --release -p purview-web-demo --".split(" ");
  const flags = ["--origin", `http://${host}`, ...(values.bots ? ["--bots", values.bots] : [])];
  const game = spawn(program, [...cargo, ...flags], { cwd: new URL("../../..", import.meta.url), stdio: ["pipe", "pipe", "inherit"] });
  game.on("exit", (code) => process.exit(code ?? 1));
  await once(game, "spawn");
  const [invite] = await once(createInterface(game.stdout), "line");

  server.on("request", async (request, response) => {
    const path = (request.url ?? "/").replace(/\?.*/, "").replace(/^\/$/, "/index.html");
    const file = files.get(path);
    const body = path === "/invite.json" ? invite : file && (await readFile(file).catch(() => undefined));
    // Another name for this address would let a foreign site read the token.
    if (request.headers.host !== host) response.writeHead(302, { location: `http://${host}/` }).end();
    else if (!body) response.writeHead(404).end();
    else response.writeHead(200, { "content-type": TYPES[extname(path)] ?? "text/plain", "cache-control": "no-store" }).end(body);
  });
  console.log(`Open http://${host}/ to play. Ctrl-C stops the server.`);
}

main().catch((/** @type {Error} */ error) => {
  console.error(error.message);
  process.exit(1);
});
