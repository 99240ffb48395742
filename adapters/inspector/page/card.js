// The card of the selected entity: the verdict for the picked session, and then the facts.

/** @import { Caption, Description, History, Link, List, Reading, Verdict } from "./api.js" */
import { button, decimal, element, find, named, refresh, senseName, sentence, spans, ticks, whole } from "./dom.js";
import { Facts } from "./facts.js";

const HEADLINES = { present: "Present for ", waiting: "Waiting for budget: ", detached: "Detached for ", hidden: "Hidden from " };
const TIERS = ["priority", "anchored", "top-level", "child", "deeper"];
const FOLDED_COMPONENTS = 8;
/** More than any list has, but for the children of a map. */
const UNFOLDED_LENGTH = 5000;
/** How high a storey with no ceiling is taken to be. */
const OPEN_SKY = 1000;

/** @param {Link | string} item */
const one = (item) => spans([item]);
/** @param {number[] | null | undefined} point */
const coordinates = (point) => point?.map((axis) => axis.toFixed(1)).join(", ");

export class Card {
  #facts;

  /** @param {() => void} onUnfold Must fetch the description again. */
  constructor(onUnfold) {
    this.#facts = new Facts("#facts", onUnfold);
  }

  /** How long the lists of the next description should be. */
  get limit() {
    return this.#facts.isUnfolded ? UNFOLDED_LENGTH : null;
  }

  /** @param {boolean} open */
  reset(open) {
    // A link that was followed is about to go, and would take the focus with it.
    if (document.activeElement?.matches("#card *, #deselect")) find("#map").focus();
    find("#help").hidden = open;
    find("#deselect").hidden = !open;
    find("#card").hidden = true;
    refresh(find("#card-name"), null, () => []);
    this.#facts.clear();
  }

  /**
   * @param {Description | null} entity Null if it has despawned.
   * @param {Caption} caption
   */
  show(entity, { tick, viewers }) {
    if (entity && entity.history?.exists !== false) {
      refresh(find("#card-name"), [entity.id, entity.name], () => named(entity));
      this.#showVerdict(entity.verdict ?? "Pick a session to learn whether it has this entity.");
      this.#showFacts(entity);
    } else {
      this.#showVerdict(entity ? "This entity is not there at this tick." : "This entity has despawned.");
      this.#facts.clear();
    }
    showHistory(entity?.history ?? null, viewers !== null, BigInt(tick));
    find("#card").hidden = false;
  }

  /** @param {Verdict | string} verdict A string says why there is none. */
  #showVerdict(verdict) {
    const node = find("#verdict");
    node.dataset.state = typeof verdict === "string" ? "none" : verdict.state;
    refresh(node, verdict, () => {
      if (typeof verdict === "string") return [verdict];
      const headline = element("strong", {}, HEADLINES[verdict.state], element("bdi", {}, verdict.session.name));
      return [headline, element("p", {}, ...sentence(verdict.phrase)), ...staleness(verdict)];
    });
    showReadings(typeof verdict === "string" ? { first: [], total: 0 } : verdict.readings);
  }

  /** @param {Description} entity */
  #showFacts(entity) {
    const facts = this.#facts;
    const senses = entity.signal?.flatMap((radius, sense) => (radius > 0 ? [`${senseName(sense)} ${decimal(radius)}`] : []));
    const [period, sensedBy, live] = [entity.verdict?.period, entity.verdict?.senses, entity.history === null];

    facts.text("Updated", period ? (period === 1 ? "every tick" : `every ${period} ticks`) : null);
    facts.text("Sensed by", sensedBy && (sensedBy.map(senseName).join(", ") || "no sense"));
    facts.text("Vaguely at", coordinates(entity.verdict?.vaguePosition));
    facts.list("Sees for", entity.seesFor, one);
    facts.list("Seen by", entity.seenBy, spans);
    facts.text(live ? "Position" : "In its parent at", coordinates(entity.position) ?? "null space");
    facts.list("Floor", storey(entity), ([text, band]) => [`${text} `, button("heights", band, "Show only this")]);
    facts.text("Tier", entity.tier === null ? null : `${entity.tier} (${TIERS[entity.tier]})`);
    facts.text("Mask", entity.mask && (entity.mask.map(isolated).join(", ") || "no layers"));
    facts.text("Signal", senses ? senses.join(", ") || "0 for every sense" : live ? "none" : null);
    facts.text("Extent", entity.extent ? decimal(entity.extent) : null);
    facts.text("Concealed", entity.concealed ? "yes" : null);
    facts.text("Limited to", entity.limitedTo);
    facts.list("Owner", entity.owner ? [entity.owner] : [], one);
    facts.list("Team", entity.team ? [entity.team] : [], one);
    facts.list("Forced for", entity.forcedFor, one);
    facts.list("Overridden for", entity.overriddenFor, one, live ? "nobody" : null);
    facts.list("Limited override", entity.limitedOverrides, one);
    facts.list("Viewer of", entity.viewerOf, one);
    facts.list("Parents", entity.parents, one, "none");
    facts.list("Children", entity.children, one);
    facts.list("Components", entity.components, component, null, FOLDED_COMPONENTS);
    facts.text("Tag", entity.tag);
    // Last, as its length changes all the time.
    facts.list("Held by", entity.holders, one, document.body.dataset.replay === "session" ? null : "nobody");
  }
}

/** @param {string} text Keeps right-to-left text from turning its neighbours round. */
const isolated = (text) => `\u2068${text}\u2069`;

/** @param {Description["components"]["first"][number]} component */
function component([name, bytes, value]) {
  const size = element("span", { className: "id" }, `${whole(bytes)}\u00a0B`);
  return [element("bdi", {}, name), size, element("bdi", { className: "value" }, ...spans(value))];
}

/**
 * The words for what an entity stands on and under, with the heights between those, if there is either.
 * @param {Description} entity
 * @returns {[string, string][]}
 */
function storey({ height, floor = null, ceiling = null }) {
  if (typeof height !== "number" || (floor === null && ceiling === null)) return [];
  const words = [floor === null ? "none" : `at ${decimal(floor)}`, ceiling === null ? "no ceiling" : `ceiling at ${decimal(ceiling)}`];
  const band = [floor ?? height - OPEN_SKY, ceiling ?? height + OPEN_SKY];
  return [[`${words.join(", ")}.`, band.map((edge) => edge.toFixed(2)).join()]];
}

/** @param {Verdict} verdict */
function staleness({ stale, period }) {
  if (!stale) return period === null || period === 1 ? [] : [element("p", { className: "lag" }, "The client is up to date.")];
  const [age, heldBack] = stale;
  const cause = heldBack ? "Held back by the byte budget" : "Waiting for its rate";
  return [element("p", { className: heldBack ? "lag held" : "lag" }, `${cause}: last updated ${ticks(age)} ago.`)];
}

/**
 * What is not read comes first, as that is what a long list is searched for.
 * @param {List<Reading>} readings
 */
function showReadings(readings) {
  const node = find("#readings");
  node.hidden = readings.total === 0;
  refresh(node, readings, () => {
    const items = readings.first.toSorted((a, b) => Number(a.read) - Number(b.read)).map(({ name, read, phrase }) => {
      const headline = element("strong", {}, read ? "Reads " : "Does not read ", element("bdi", {}, name));
      return element("li", { className: read ? "read" : "unread" }, headline, " ", element("span", {}, ...sentence(phrase)));
    });
    const more = readings.total - items.length;
    return more > 0 ? [...items, element("li", {}, button("#facts", "Components", `and ${whole(more)} more`))] : items;
  });
}

/**
 * @param {History | null} history
 * @param {boolean} ofSession
 * @param {bigint} now
 */
function showHistory(history, ofSession, now) {
  const node = find("#history");
  node.hidden = history === null;
  if (!history) return;
  const { first, total } = history.transitions;
  const current = first.findLastIndex(([tick]) => BigInt(tick) <= now);
  const words = ofSession ? ["Left", "Entered"] : ["Despawned", "Spawned"];
  refresh(node, [first, total, current, words], () => {
    const items = first.map(([tick, came], at) =>
      element("li", { className: at === current ? "current" : "" }, button("tick", tick, `${words[Number(came)]} at tick ${whole(BigInt(tick))}`)),
    );
    const note = total === 0 ? "It is never present." : total > first.length ? `These are the nearest of ${whole(total)}.` : null;
    return note ? [...items, element("li", {}, note)] : items;
  });
}
