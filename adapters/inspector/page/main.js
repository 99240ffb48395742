// Joins the parts: what is picked and selected, and the loops that keep the page up to date.

import { Refusal, describe, pictures, report } from "./api.js";
import { Card } from "./card.js";
import { BytesChart, showTimes } from "./charts.js";
import { attachControls } from "./controls.js";
import { element, find, named, refresh, setText, whole } from "./dom.js";
import { Legend } from "./legend.js";
import { MapView } from "./map.js";
import { attachSearch } from "./search.js";
import { SessionTable } from "./sessions.js";
import { World } from "./world.js";

const [REPORT_MS, TEXT_MS, RETRY_MS] = [500, 250, 1500];

/** @type {string | null} */
let session = null;
/** @type {string | null} */
let entity = null;
/** Whether the camera has yet to go to the picked session. */
let unframed = false;
let stream = new AbortController();

const world = new World();
const legend = new Legend();
const view = new MapView(world);
const table = new SessionTable(pick);
const card = new Card(visit, pick);
const bytes = new BytesChart();

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {string | null} id */
function pick(id) {
  session = id;
  // With an entity selected the user is comparing sessions, and wants it to stay in sight.
  unframed = id !== null && entity === null;
  table.pick(id);
  bytes.reset();
  find("#unpick").hidden = id === null;
  showViewpoint();
  watch();
  updateCard();
}

/** @param {string | null} id */
function select(id) {
  entity = id;
  view.selected = null;
  view.redraw();
  card.reset(id !== null);
  updateCard();
}

/** @param {string} id */
function visit(id) {
  select(id);
  view.follow(id);
}

function showViewpoint() {
  const link = session === null ? null : { id: session, name: table.nameOf(session) };
  refresh(find("#viewpoint"), link, () => (link ? ["Seen by", element("span", { className: "named" }, ...named(link))] : ["All entities"]));
}

/**
 * @param {"live" | "paused" | "lost"} state
 * @param {string} [cause]
 */
function showConnection(state, cause) {
  const [status, headline, advice] = {
    live: ["Live", "", ""],
    paused: ["Paused", "The game is not ticking", "The page will go on when it does."],
    lost: ["Disconnected", "Connection lost", cause ?? "This is the last that was seen. Trying again…"],
  }[state];
  document.body.dataset.connection = state;
  setText(find("#connection"), status);
  setText(find("#notice strong"), headline);
  setText(find("#notice span"), advice);
}

/** Ends the stream of pictures and, unless the tab is out of sight, keeps a new one open. */
async function watch() {
  stream.abort();
  const { signal } = (stream = new AbortController());
  while (!signal.aborted && !document.hidden) {
    try {
      let first = true;
      for await (const picture of pictures(session, signal)) {
        showConnection(picture ? "live" : "paused");
        if (!picture) continue;
        world.apply(picture, first);
        first = false;
        showPicture();
      }
    } catch (error) {
      if (signal.aborted) return;
      showConnection("lost", error instanceof Refusal ? error.message : undefined);
    }
    await sleep(RETRY_MS);
  }
}

function showPicture() {
  view.update();
  if (session !== null && world.caption.viewers === null) pick(null);
  if (unframed) view.frameViewer();
  unframed = false;
}

/** Not with every picture: nobody could read them, and laying out text costs as much as drawing the map. */
function updateCounts() {
  setText(find("#tick"), whole(BigInt(world.caption.tick)));
  legend.update(world);
}

// A request that fails is not reported here: the stream of pictures tells whether the server is there.

async function updateReport() {
  const asked = session;
  const answer = await report(asked).catch(() => null);
  if (!answer) return;
  setText(find("#entity-count"), whole(answer.entities));
  setText(find("#session-count"), whole(answer.sessions.length));
  document.body.dataset.protocol = String(answer.protocol);
  table.update(answer.sessions);
  showViewpoint();
  showTimes(answer.stages);
  if (asked === session) bytes.add(answer.bytes);
}

async function updateCard() {
  const [id, asked] = [entity, session];
  if (id === null) return;
  const description = await describe(id, asked).catch(() => undefined);
  if (description === undefined || id !== entity || asked !== session) return;
  card.show(description);
  view.selected = description;
  view.redraw();
}

/**
 * @param {() => Promise<void> | void} update
 * @param {number} milliseconds
 */
async function repeat(update, milliseconds) {
  for (;;) {
    const live = document.body.dataset.connection === "live" && !document.hidden;
    if (live) await update();
    await sleep(live ? milliseconds : TEXT_MS);
  }
}

// Clicking a pile of entities again selects the next one in it.
attachControls(view, (ids) => select(ids[(ids.indexOf(entity ?? "") + 1) % ids.length] ?? null));
attachSearch(visit);
find("#unpick").onclick = () => pick(null);
find("#deselect").onclick = () => select(null);
document.onvisibilitychange = watch;
document.onkeydown = (event) => {
  if (event.target instanceof HTMLInputElement) return;
  if (event.key === "/") {
    event.preventDefault();
    find("#search").focus();
  } else if (event.key === "Escape") {
    if (entity !== null) select(null);
    else if (session !== null) pick(null);
  }
};

watch();
repeat(updateReport, REPORT_MS);
repeat(updateCard, TEXT_MS);
repeat(updateCounts, TEXT_MS);
