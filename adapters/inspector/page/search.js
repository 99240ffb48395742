// The search box and its list of results.

/** @import { Focus, Link } from "./api.js" */
import { search } from "./api.js";
import { element, find, findInput, named, setText, whole } from "./dom.js";

/** A search looks at every entity on the game's thread, so it waits for a pause in the typing. */
const PAUSE_MS = 150;

/**
 * @param {() => Focus} focus
 * @param {(link: Link) => void} onChoose
 */
export function attachSearch(focus, onChoose) {
  const [input, results] = [findInput("#search"), find("#results")];
  /** @type {Link[]} These are always for the text that is in the box. */
  let found = [];
  let active = 0;
  let timer = 0;
  /** Counts the searches, so that only the last is shown. */
  let latest = 0;

  /**
   * @param {Link[]} links
   * @param {number} total
   * @param {string} note With no links and no note, the list closes.
   */
  function show(links, total = 0, note = "") {
    found = links;
    const options = links.map((link) => [...(link.to ? [element("span", { className: "kind" }, link.to)] : []), ...named(link)]);
    if (total > links.length) options.push([element("span", { className: "link" }, `Show more of ${whole(total)}`)]);
    results.replaceChildren(
      ...options.map((content, at) => element("li", { id: `result-${at}`, className: "named", role: "option", onclick: () => choose(at) }, ...content)),
    );
    setText(find("#found-note"), note);
    find("#found").hidden = links.length === 0 && note === "";
    input.ariaExpanded = String(links.length > 0);
  }

  function close() {
    latest++;
    clearTimeout(timer);
    show([]);
  }

  /** @param {number} index */
  function activate(index) {
    active = index;
    [...results.children].forEach((option, at) => (option.ariaSelected = String(at === active)));
    results.children[active]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", results.children[active]?.id ?? "");
  }

  /** @param {number} index */
  function choose(index) {
    const link = found[index];
    if (!link) return run(found);
    // The keys of the map work from there.
    find("#map").focus();
    onChoose(link);
  }

  /**
   * Tells whether it has shown anything.
   * @param {Link[]} earlier The results that it adds to.
   */
  async function run(earlier) {
    clearTimeout(timer);
    const own = ++latest;
    if (input.value.trim() === "") return false;
    const list = await search(input.value, earlier.length, focus()).catch(() => null);
    if (own !== latest) return false;
    if (list) show([...earlier, ...list.first], list.total, list.total === 0 ? "Nothing matches." : "");
    else show([], 0, "The server did not answer.");
    activate(earlier.length);
    return found.length > 0;
  }

  input.oninput = input.onfocus = () => {
    close();
    timer = setTimeout(() => run([]), PAUSE_MS);
  };
  input.onblur = close;
  // Keeps the focus in the box, so that the list is still there for the click.
  find("#found").onmousedown = (event) => event.preventDefault();
  input.onkeydown = async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    const count = results.children.length;
    if (count > 0) return step ? activate((active + step + count) % count) : choose(active);
    if ((await run([])) && !step) choose(0);
  };
}
