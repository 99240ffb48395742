// The table of sessions.

/** @import { SessionRow } from "./api.js" */
import { element, find, findInput, named, onAction, refresh, setText, whole } from "./dom.js";

/** More rows than this would make the page slow. The filter reaches the rest. */
const MAX_ROWS = 250;
const compareNames = new Intl.Collator("en", { numeric: true }).compare;

/** @type {Record<string, (a: SessionRow, b: SessionRow) => number>} */
const ORDERS = {
  name: (a, b) => compareNames(a.name, b.name),
  bytes: (a, b) => b.bytes - a.bytes,
  ackDelay: (a, b) => (b.ackDelay ?? Number.MAX_VALUE) - (a.ackDelay ?? Number.MAX_VALUE),
  backlog: (a, b) => b.backlog - a.backlog || Number(b.budgetSpent) - Number(a.budgetSpent),
  loss: (a, b) => b.lossPerThousand - a.lossPerThousand,
};

/**
 * @param {SessionRow} session
 * @param {string} text In lower case: an id with or without its generation, a group, or some words of a name.
 */
function matches({ id, name, groups }, text) {
  if (id === text || id.startsWith(`${text}v`) || groups.some((group) => `group ${group.id}` === text)) return true;
  return text.split(/\s+/).every((word) => name.toLowerCase().includes(word));
}

export class SessionTable {
  #body = find("#sessions tbody");
  #filter = findInput("#session-filter");
  /** @type {Map<string, SessionRow>} */
  #sessions = new Map();
  /** @type {Map<string, HTMLTableRowElement>} The rows that are shown, in order. */
  #rows = new Map();
  #order = "name";
  /** @type {string | null} */
  #picked = null;
  #onPick;

  /** @param {(id: string | null) => void} onPick */
  constructor(onPick) {
    this.#onPick = onPick;
    this.#filter.oninput = () => this.#arrange();
    this.#body.onpointerleave = () => this.#arrange();
    onAction("group", (id) => {
      this.#filter.value = `group ${id}`;
      this.#arrange();
    });
    for (const header of document.querySelectorAll("th")) {
      header.onclick = () => {
        this.#order = header.dataset.key ?? "name";
        this.#arrange();
      };
    }
    // The table is one stop for the Tab key, and the arrows move inside it.
    this.#body.onkeydown = (event) => {
      const row = /** @type {HTMLElement} */ (event.target);
      const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
      if (next instanceof HTMLElement) next.focus();
      else if (event.key === "Enter" || event.key === " ") row.click();
      else return;
      event.preventDefault();
    };
  }

  /** @param {SessionRow[]} sessions */
  update(sessions) {
    this.#sessions = new Map(sessions.map((session) => [session.id, session]));
    this.#arrange(this.#body.matches(":hover"));
  }

  /** @param {string | null} id */
  pick(id) {
    this.#picked = id;
    this.#fill();
    if (id !== null) this.#rows.get(id)?.scrollIntoView({ block: "nearest" });
  }

  /** @param {boolean} held Whether rows keep their order, as the user is aiming at one. Sessions still come and go. */
  #arrange(held = false) {
    const text = this.#filter.value.trim().toLowerCase();
    const matching = [...this.#sessions.values()].filter((session) => matches(session, text)).sort(ORDERS[this.#order]);
    if (held) {
      const places = new Map([...this.#rows.keys()].map((id, at) => [id, at]));
      matching.sort((a, b) => (places.get(a.id) ?? places.size) - (places.get(b.id) ?? places.size));
    }
    setText(find("#order-note"), held && this.#order !== "name" ? "Order held" : "");
    const shown = matching.slice(0, MAX_ROWS);
    this.#rows = new Map(shown.map(({ id }) => [id, this.#rows.get(id) ?? this.#newRow(id)]));
    this.#place([...this.#rows.values()]);
    for (const header of document.querySelectorAll("th")) {
      header.ariaSort = header.dataset.key !== this.#order ? null : this.#order === "name" ? "ascending" : "descending";
    }
    const more = matching.length - shown.length;
    const none = this.#sessions.size === 0 ? "No session is connected." : "No session matches.";
    setText(find("#sessions-note"), shown.length === 0 ? none : more > 0 ? `${whole(more)} more. Sort or filter to see them.` : "");
    this.#fill();
  }

  /**
   * Never moves the row that has the focus, which would lose it. If that row goes, its neighbour takes the focus.
   * @param {HTMLTableRowElement[]} rows
   */
  #place(rows) {
    const old = [...this.#body.children];
    if (rows.length === old.length && rows.every((row, at) => row === old[at])) return;
    const focused = old.findIndex((row) => row === document.activeElement);
    const kept = rows.findIndex((row) => row === old[focused]);
    if (kept < 0) {
      this.#body.replaceChildren(...rows);
      if (focused >= 0) (rows.slice(0, focused + 1).at(-1) ?? this.#filter).focus({ preventScroll: true });
      return;
    }
    for (const row of old) if (row !== rows[kept]) row.remove();
    rows[kept].before(...rows.slice(0, kept));
    rows[kept].after(...rows.slice(kept + 1));
  }

  /** @param {string} id */
  #newRow(id) {
    const cells = [element("td", {}, element("div", { className: "named" })), ...[1, 2, 3, 4].map(() => element("td", {}))];
    return element("tr", { tabIndex: -1, onclick: () => this.#onPick(id === this.#picked ? null : id) }, ...cells);
  }

  #fill() {
    const tabStop = this.#rows.get(this.#picked ?? "") ?? this.#body.firstElementChild;
    for (const [id, row] of this.#rows) {
      const session = this.#sessions.get(id);
      if (!session) continue;
      const [name, bytes, ackDelay, loss, backlog] = row.cells;
      refresh(name.children[0], session.name, () => named(session));
      setText(bytes, whole(session.bytes));
      setText(ackDelay, session.ackDelay === null ? "–" : whole(session.ackDelay));
      setText(loss, `${(session.lossPerThousand / 10).toFixed(1)}% +${session.repeats}`);
      setText(backlog, whole(session.backlog));
      backlog.classList.toggle("spent", session.budgetSpent);
      row.ariaCurrent = id === this.#picked ? "true" : null;
      row.tabIndex = row === tabStop ? 0 : -1;
    }
  }
}
