// Joins the parts: what is picked and selected, and the loops that keep the page up to date.

/** @import { Caption, Picture } from "./api.js" */
import { Refusal, describe, pictures, report } from "./api.js";
import { Card } from "./card.js";
import { showBytes, showTimes } from "./charts.js";
import { attachControls, isCommand } from "./controls.js";
import { element, find, named, onAction, refresh, setText, whole } from "./dom.js";
import { attachHeights } from "./heights.js";
import { Legend } from "./legend.js";
import { MapView } from "./map.js";
import { PickedSession } from "./picked.js";
import { attachSearch } from "./search.js";
import { SessionTable } from "./sessions.js";
import { Playback } from "./timeline.js";
import { World } from "./world.js";

const [REPORT_MS, TEXT_MS, RETRY_MS] = [500, 250, 1500];

/** @type {string | null} */
let session = null;
/** @type {string | null} */
let entity = null;
/** @type {string | null} Names the world to which those two belong. */
let run = null;
/** Whether the camera has yet to go to the picked session. */
let unframed = false;
let stream = new AbortController();

const world = new World();
const legend = new Legend();
const view = new MapView(world);
const table = new SessionTable(pick);
const card = new Card(updateCard);
const picked = new PickedSession(updateReport);
const playback = new Playback(watch);
const showAllHeights = attachHeights(view);

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A replay that is playing answers about wherever its pictures have got to, since seeking back would stall them. */
const focus = () => ({ session, tick: playback.rate === 0 ? (playback.tick?.toString() ?? null) : null });

/** @param {string | null} id */
function pick(id) {
  session = id;
  // With an entity selected the user is comparing sessions, and wants it to stay in sight.
  unframed = id !== null && entity === null;
  table.pick(id);
  if (document.activeElement === find("#unpick")) find("#map").focus();
  find("#unpick").hidden = id === null;
  watch();
}

/** @param {string | null} id */
function select(id) {
  entity = id;
  view.selected = null;
  view.redraw();
  card.reset(id !== null);
  remember();
  updateCard();
}

/** @param {string} id */
function visit(id) {
  select(id);
  view.zoomTo(id);
}

/** Keeps the choices in the address, for a reload or a colleague. */
function remember() {
  if (run === null) return;
  const choices = Object.entries({ run, entity, ...focus() }).flatMap(([name, value]) => (value === null ? [] : [[name, value]]));
  history.replaceState(null, "", `#${new URLSearchParams(choices)}`);
}

/**
 * Starts on a world that the page has not shown. An id from another would name something else there.
 * @param {Caption} caption
 */
function enter(caption) {
  const kept = new URLSearchParams(location.hash.slice(1));
  /** @type {(name: string, form: RegExp) => string | null} */
  const recall = (name, form) => (kept.get("run") === caption.run && kept.get(name)?.match(form)?.[0]) || null;
  const [id, selected, tick] = [recall("session", /^\d{1,9}v\d{1,9}$/), recall("entity", /^\d{1,9}v\d{1,9}$/), recall("tick", /^\d{1,19}$/)];
  run = caption.run;
  world.clear();
  view.reset();
  showAllHeights();
  playback.reset();
  playback.follow(caption);
  select(selected);
  if (selected !== null) view.zoomTo(selected);
  if (tick !== null) playback.seek(BigInt(tick));
  pick(id);
}

/**
 * @param {"live" | "paused" | "lost"} state
 * @param {string} [cause]
 */
function showConnection(state, cause) {
  const [status, headline, advice] = {
    live: [world.caption.timeline ? "Replay" : "Live", "", ""],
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
      for await (const picture of pictures({ session, tick: playback.tick?.toString() ?? null, rate: playback.rate }, signal)) {
        if (!picture) showConnection("paused");
        else if (picture.caption.run !== run) return enter(picture.caption);
        else showPicture(picture, first);
        first &&= !picture;
      }
    } catch (error) {
      if (signal.aborted) return;
      showConnection("lost", error instanceof Refusal ? error.message : undefined);
    }
    await sleep(RETRY_MS);
  }
}

/**
 * @param {Picture} picture
 * @param {boolean} first
 */
function showPicture(picture, first) {
  world.apply(picture, first);
  showConnection("live");
  view.update();
  // The label is the picture's own, so it cannot be put on that of another session.
  const link = picture.caption.session;
  const unnamed = picture.caption.viewers ? "The recorded session" : "All entities";
  refresh(find("#viewpoint"), link ?? unnamed, () => (link ? ["Seen by", element("span", { className: "named" }, ...named(link))] : [unnamed]));
  if (unframed) view.frameViewer();
  unframed = false;
  playback.follow(picture.caption);
  if (first) {
    remember();
    for (const update of [updateCounts, updateReport, updateCard]) update();
  }
  // In a replay, a session that is not there now may be at another tick.
  if (session !== null && !link && !picture.caption.timeline) pick(null);
}

/** Not with every picture: nobody could read them, and laying out text costs as much as drawing the map. */
function updateCounts() {
  setText(find("#tick"), whole(BigInt(world.caption.tick)));
  legend.update(world);
}

/**
 * Shows an answer unless the choices have changed since it was asked for. A request that fails is not reported here: the stream of
 * pictures tells whether the server is there.
 * @template T
 * @param {() => unknown} choices
 * @param {Promise<T>} question
 * @param {(answer: T) => void} show
 */
async function showIfCurrent(choices, question, show) {
  const asked = JSON.stringify([run, choices()]);
  const answer = await question.catch(() => undefined);
  if (answer !== undefined && JSON.stringify([run, choices()]) === asked) show(answer);
}

function updateReport() {
  return showIfCurrent(focus, report(focus()), (answer) => {
    setText(find("#entity-count"), whole(answer.entities));
    setText(find("#session-count"), whole(answer.sessions.length));
    document.body.dataset.protocol = String(answer.protocol);
    table.update(answer.sessions);
    picked.show(answer.picked, world.caption);
    showTimes(answer.stages);
    showBytes(answer.bytes, world.caption.timeline ? "in this tick" : answer.picked ? "in its mean frame" : "in a mean frame");
  });
}

async function updateCard() {
  if (entity === null) return;
  await showIfCurrent(() => [entity, focus()], describe(entity, focus(), card.limit), (description) => {
    card.show(description, world.caption);
    view.selected = description;
    view.redraw();
  });
}

/**
 * @param {() => Promise<void> | void} update
 * @param {number} milliseconds
 */
async function repeat(update, milliseconds) {
  for (;;) {
    const isStill = playback.tick !== null && playback.rate === 0;
    const live = document.body.dataset.connection === "live" && !document.hidden && !isStill;
    if (live) await update();
    await sleep(live ? milliseconds : TEXT_MS);
  }
}

/** @type {Record<string, () => void>} */
const KEYS = { "/": () => find("#search").focus(), k: () => playback.toggle(), ",": () => playback.step(-1), ".": () => playback.step(1) };

// Clicking a pile of entities again selects the next one in it.
attachControls(view, (ids) => select(ids[(ids.indexOf(entity ?? "") + 1) % ids.length] ?? null));
attachSearch(focus, ({ id, to }) => (to === "session" ? pick(id) : visit(id)));
onAction("entity", visit);
onAction("session", pick);
find("#unpick").onclick = () => pick(null);
find("#deselect").onclick = () => select(null);
document.onvisibilitychange = watch;
document.onkeydown = (event) => {
  if (event.key === "Escape") {
    if (!isCommand(event)) find("#map").focus();
    else if (entity !== null) select(null);
    else if (session !== null) pick(null);
  } else if (Object.hasOwn(KEYS, event.key) && isCommand(event)) {
    event.preventDefault();
    KEYS[event.key]();
  }
};

watch();
repeat(updateReport, REPORT_MS);
repeat(updateCard, TEXT_MS);
repeat(updateCounts, TEXT_MS);
