// A table of labelled facts, whose long lists are folded.

/** @import { List } from "./api.js" */
import { button, element, find, onAction, refresh, whole } from "./dom.js";

/** A longer list is folded. */
const FOLDED_LENGTH = 3;

export class Facts {
  #node;
  /** @type {Map<string, HTMLElement>} The row for each fact. */
  #rows = new Map();
  /** @type {Set<string>} The facts whose lists the user has unfolded. */
  #unfolded = new Set();

  /**
   * @param {string} selector
   * @param {() => void} onUnfold Must show the facts again.
   */
  constructor(selector, onUnfold) {
    this.#node = find(selector);
    onAction(selector, (label) => {
      this.#unfolded.add(label);
      onUnfold();
    });
  }

  get isUnfolded() {
    return this.#unfolded.size > 0;
  }

  clear() {
    this.#unfolded.clear();
    for (const row of this.#rows.values()) row.hidden = true;
  }

  /**
   * @param {string} label
   * @param {string | null | undefined} text Without any, the row is hidden.
   */
  text(label, text) {
    this.list(label, undefined, String, text ?? null);
  }

  /**
   * Shows each item on a line of its own.
   * @template T
   * @param {string} label
   * @param {List<T> | T[] | undefined} items
   * @param {(item: T) => (Node | string)[] | string} show
   * @param {string | null} empty What an empty list reads as. Null hides the row.
   */
  list(label, items, show, empty = null, folded = FOLDED_LENGTH) {
    const { first, total } = Array.isArray(items) ? { first: items, total: items.length } : (items ?? { first: [], total: 0 });
    let row = this.#rows.get(label);
    if (!row) {
      row = element("div", {}, element("dt", {}, label), element("dd", {}));
      this.#rows.set(label, row);
      this.#node.append(row);
    }
    row.hidden = total === 0 && empty === null;
    const shown = this.#unfolded.has(label) ? first : first.slice(0, folded);
    refresh(row.children[1], [shown, total, empty], () => {
      if (total === 0) return [empty ?? ""];
      const lines = shown.map((item) => element("div", {}, ...[show(item)].flat()));
      return shown.length < total ? [...lines, button(`#${this.#node.id}`, label, `and ${whole(total - shown.length)} more`)] : lines;
    });
  }
}
