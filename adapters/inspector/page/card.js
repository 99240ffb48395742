// The card of the selected entity: the verdict for the picked session, and then the facts.

/** @import { Description, Link, List, Reading, Verdict } from "./api.js" */
import { decimal, element, find, named, refresh, senseName, whole } from "./dom.js";

const HEADLINES = { present: "Present for ", waiting: "Waiting for budget: ", detached: "Detached for ", hidden: "Hidden from " };
const TIERS = ["priority", "anchored", "top-level", "child", "deeper"];
/** A longer list is folded. */
const FOLDED_LENGTH = 3;

export class Card {
  /** @type {Map<string, HTMLElement>} The row for each fact. */
  #rows = new Map();
  /** @type {Set<string>} The facts whose lists the user has unfolded. */
  #unfolded = new Set();
  #onEntity;
  #onSession;

  /**
   * @param {(id: string) => void} onEntity Called when a link to an entity is clicked.
   * @param {(id: string) => void} onSession Likewise for a session.
   */
  constructor(onEntity, onSession) {
    this.#onEntity = onEntity;
    this.#onSession = onSession;
  }

  /** @param {boolean} open */
  reset(open) {
    find("#help").hidden = open;
    find("#deselect").hidden = !open;
    find("#card").hidden = true;
    this.#unfolded.clear();
  }

  /** @param {Description | null} entity Null if it has despawned, which leaves its last facts standing. */
  show(entity) {
    if (!entity) {
      if (find("#card").hidden) this.#clear();
      this.#showVerdict("This entity has despawned.");
    } else {
      refresh(find("#card-name"), [entity.id, entity.name], () => named(entity));
      this.#showVerdict(entity.verdict ?? "Pick a session to learn whether it sees this entity, and why.");
      this.#showFacts(entity);
    }
    find("#card").hidden = false;
  }

  #clear() {
    refresh(find("#card-name"), null, () => []);
    for (const row of this.#rows.values()) row.hidden = true;
  }

  /** @param {Verdict | string} verdict A string says why there is none. */
  #showVerdict(verdict) {
    const node = find("#verdict");
    node.dataset.state = typeof verdict === "string" ? "none" : verdict.state;
    refresh(node, verdict, () => {
      if (typeof verdict === "string") return [verdict];
      const headline = element("strong", {}, HEADLINES[verdict.state], element("bdi", {}, verdict.session.name));
      return [headline, element("p", {}, sentence(verdict.reason))];
    });
    this.#showReadings(typeof verdict === "string" ? { first: [], total: 0 } : verdict.readings);
  }

  /** @param {List<Reading>} readings */
  #showReadings(readings) {
    const node = find("#readings");
    node.hidden = readings.total === 0;
    refresh(node, readings, () => {
      const items = readings.first.map(({ name, read, reason }) => {
        const headline = element("strong", {}, read ? "Reads " : "Does not read ", element("bdi", {}, name));
        return element("li", { className: read ? "read" : "unread" }, headline, " ", element("span", {}, sentence(reason)));
      });
      const more = readings.total - items.length;
      return more > 0 ? [...items, element("li", {}, `and ${whole(more)} more`)] : items;
    });
  }

  /** @param {Description} entity */
  #showFacts(entity) {
    const [toEntity, toSession] = [this.#onEntity, this.#onSession];
    const senses = entity.signal?.flatMap((radius, sense) => (radius > 0 ? [`${senseName(sense)} ${decimal(radius)}`] : []));
    // The name is isolated, as right-to-left text would turn the size round.
    const components = entity.components.first.map(([name, bytes]) => `\u2068${name}\u2069 (${whole(bytes)}\u00a0B)`);
    /** @type {<T>(first: T[]) => List<T>} */
    const all = (first) => ({ first, total: first.length });
    const [period, sensedBy] = [entity.verdict?.period ?? null, entity.verdict?.senses ?? null];

    this.#text("Updated", period === null ? null : period === 1 ? "every tick" : `every ${period} ticks`);
    this.#text("Sensed by", sensedBy === null ? null : sensedBy.map(senseName).join(", ") || "no sense");
    this.#text("Vaguely at", entity.verdict?.vaguePosition?.map((axis) => axis.toFixed(1)).join(", ") ?? null);
    this.#text("Position", entity.position?.map((axis) => axis.toFixed(1)).join(", ") ?? "null space");
    this.#text("Tier", entity.tier === null ? null : `${entity.tier} (${TIERS[entity.tier]})`);
    this.#list("Mask", all(entity.mask), "no layers");
    this.#text("Signal", senses ? senses.join(", ") || "0 for every sense" : "none");
    this.#text("Extent", entity.extent > 0 ? decimal(entity.extent) : null);
    this.#text("Concealed", entity.concealed ? "yes" : null);
    this.#text("Limited to", entity.limitedTo);
    this.#list("Owner", all(entity.owner ? [entity.owner] : []), null, toSession);
    this.#text("Team", entity.team);
    this.#list("Forced for", entity.forcedFor, null, toSession);
    this.#list("Overridden for", entity.overriddenFor, "nobody", toSession);
    this.#list("Limited override", entity.limitedOverrides, null, toSession);
    this.#list("Viewer of", entity.viewerOf, null, toSession);
    this.#list("Parents", all(entity.parents), "none", toEntity);
    this.#list("Children", entity.children, null, toEntity);
    this.#list("Components", { ...entity.components, first: components }, null);
    this.#text("Tag", entity.tag);
    // Last, as its length changes all the time.
    this.#list("Held by", entity.holders, "nobody", toSession);
  }

  /**
   * @param {string} label
   * @param {string | null} text Null hides the row.
   */
  #text(label, text) {
    this.#list(label, { first: [], total: 0 }, text);
  }

  /**
   * @param {string} label
   * @param {List<Link | string>} list
   * @param {string | null} empty What an empty list reads as. Null hides the row.
   * @param {(id: string) => void} [onClick]
   */
  #list(label, list, empty, onClick) {
    let row = this.#rows.get(label);
    if (!row) {
      row = element("div", {}, element("dt", {}, label), element("dd", {}));
      this.#rows.set(label, row);
      find("#facts").append(row);
    }
    row.hidden = list.total === 0 && empty === null;
    const shown = this.#unfolded.has(label) ? list.first : list.first.slice(0, FOLDED_LENGTH);
    refresh(row.children[1], [shown, list.total, empty], () => {
      if (list.total === 0) return [empty ?? ""];
      const items = shown.map((item) =>
        typeof item === "string" ? element("bdi", {}, item) : link(named(item), () => onClick?.(item.id)),
      );
      // Links stand on lines of their own.
      const nodes = items.flatMap((item, at) => (at > 0 && !onClick ? [", ", item] : [item]));
      if (shown.length === list.total) return nodes;
      const more = `and ${whole(list.total - shown.length)} more`;
      const unfold = () => this.#unfolded.add(label) && this.#list(label, list, empty, onClick);
      return [...nodes, shown.length < list.first.length ? link([more], unfold) : element("div", {}, more)];
    });
  }
}

/** @param {string} clause */
function sentence(clause) {
  return `${clause[0].toUpperCase()}${clause.slice(1)}.`;
}

/**
 * @param {(Node | string)[]} content
 * @param {() => void} onclick
 */
function link(content, onclick) {
  return element("button", { type: "button", className: "link", onclick }, ...content);
}
