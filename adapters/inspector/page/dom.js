// Small helpers for building the page. A string only ever becomes a text node, so a name cannot become markup.

/** @import { Link, Phrase } from "./api.js" */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @param {string} selector */
export function find(selector) {
  const node = document.querySelector(selector);
  if (!(node instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return node;
}

/** @param {string} selector */
export function findInput(selector) {
  return /** @type {HTMLInputElement} */ (find(selector));
}

/** @param {string | HTMLCanvasElement} canvas The canvas, or its selector. */
export function penOf(canvas) {
  const node = typeof canvas === "string" ? /** @type {HTMLCanvasElement} */ (find(canvas)) : canvas;
  return /** @type {CanvasRenderingContext2D} */ (node.getContext("2d"));
}

/**
 * Gives a canvas one pixel for each of the screen's, clears it, and lets it be drawn on in CSS pixels.
 * @param {CanvasRenderingContext2D} pen
 * @param {number} width
 * @param {number} height
 */
export function prepare(pen, width, height) {
  const [across, down] = [width, height].map((length) => Math.max(1, Math.round(length * devicePixelRatio)));
  if (pen.canvas.width !== across || pen.canvas.height !== down) {
    Object.assign(pen.canvas, { width: across, height: down });
  }
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = '11px system-ui, "Liberation Sans", sans-serif';
}

/**
 * Writes text only if it differs, which spares the layout and keeps what the user has selected.
 * @param {Element} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Gives a node new children if their data has changed. What is alike stays in place, so a half-made click survives, and so does the
 * focus. If the button that had that is gone, the one in its place gets it.
 * @param {Element} node
 * @param {unknown} data
 * @param {() => (Node | string)[]} build
 */
export function refresh(node, data, build) {
  const signature = JSON.stringify(data);
  if (shown.get(node) === signature) return;
  shown.set(node, signature);
  const buttons = () => [...node.querySelectorAll("button")];
  const focused = buttons().find((each) => each === document.activeElement);
  const place = focused ? buttons().indexOf(focused) : 0;
  patch(node, build());
  if (!focused || focused.isConnected) return;
  const successor = buttons().find((each) => isAlike(each, focused)) ?? buttons().slice(0, place + 1).at(-1);
  (successor ?? find("#map")).focus({ preventScroll: true });
}

/** @type {(a: Node, b: Node) => boolean} */
const isAlike = (a, b) => a.cloneNode(false).isEqualNode(b.cloneNode(false));

/**
 * @param {Node} parent
 * @param {(Node | string)[]} children
 */
function patch(parent, children) {
  children.forEach((child, at) => {
    const [old, fresh] = [parent.childNodes[at], typeof child === "string" ? new Text(child) : child];
    if (!old) parent.appendChild(fresh);
    else if (isAlike(old, fresh)) patch(old, [...fresh.childNodes]);
    else old.replaceWith(fresh);
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/**
 * A button that looks like a link. It has no handler of its own, since `refresh` keeps old nodes: see `onAction`.
 * @param {string} action
 * @param {string} value
 * @param {...(Node | string)} content
 */
export function button(action, value, ...content) {
  return element("button", { type: "button", className: "link", name: action, value }, ...content);
}

/**
 * @param {string} action
 * @param {(value: string) => void} handle Called when any `button` of that action is clicked.
 */
export function onAction(action, handle) {
  document.addEventListener("click", ({ target }) => {
    const clicked = target instanceof Element ? target.closest("button") : null;
    if (clicked?.name === action) handle(clicked.value);
  });
}

/** @param {Phrase} phrase */
export function spans(phrase) {
  return phrase.map((span) => (typeof span === "string" ? span : button(span.to ?? "entity", span.id, ...named(span))));
}

/**
 * A clause as a sentence.
 * @param {Phrase} phrase
 */
export function sentence(phrase) {
  const [first, ...rest] = phrase.filter((span) => span !== "");
  return spans([typeof first === "string" ? first[0].toUpperCase() + first.slice(1) : first, ...rest, "."]);
}

/**
 * A name, isolated so that right-to-left text stays inside it, and its id.
 * @param {Link} link
 */
export function named({ name, id }) {
  return [element("bdi", { title: name }, name), element("span", { className: "id" }, id)];
}

/** @type {Map<string, string>} */
const colours = new Map();

/** @param {string} name A variable of the style sheet, without its dashes. */
export function colour(name) {
  const value = colours.get(name) ?? getComputedStyle(document.body).getPropertyValue(`--${name}`);
  colours.set(name, value);
  return value;
}

/** A count with its thousands marked. */
export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;

/** A length, to two places at most. */
export const decimal = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;

/**
 * The greatest of 1, 2 and 5 times a power of ten that is at most `value`.
 * @param {number} value
 */
export function roundNumber(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((factor) => factor * power <= value) ?? 1);
}

/** @param {number} sense */
export function senseName(sense) {
  return ["sight", "hearing", "smell"][sense] ?? `sense ${sense}`;
}

/** @param {number} count */
export function ticks(count) {
  return count === 1 ? "1 tick" : `${whole(count)} ticks`;
}
