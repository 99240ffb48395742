// The words beside and over the picture.

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

const STATES = {
  connecting: ["Connecting", "Asking the server for a place on the station."],
  playing: ["Playing", ""],
  reconnecting: ["Reconnecting", "The connection is lost. The server keeps your place for a while."],
  refused: ["Refused", "The server did not let you in."],
  unreachable: ["No connection", "The server could not be reached. Is it still running?"],
  cutOff: ["Cut off", "The connection to the server has ended."],
};

/** @param {keyof typeof STATES} state @param {string} [reason] */
export function showState(state, reason = "") {
  const [title, sentence] = STATES[state];
  find("#status").dataset.state = state;
  find("#status").textContent = find("#notice h2").textContent = title;
  find("#notice p").textContent = reason ? `${sentence} The reason: ${reason.replace(/\.$/, "")}.` : sentence;
  find("#notice").hidden = state === "playing";
  find("#notice button").hidden = state.endsWith("connecting");
  find("#notice button").focus();
}

/** @param {import("purview").Disconnect} end */
export function showEnd({ cause, reason }) {
  const ownWords = { closed: "it has shut down", timedOut: "it did not answer in time" };
  const state = cause === "refused" || cause === "unreachable" ? cause : "cutOff";
  showState(state, cause === "closed" || cause === "timedOut" ? ownWords[cause] : reason);
}

/** @param {import("./scene.js").Scene} scene */
export function showPlayers({ things, own }) {
  const others = [...things.values()].filter((thing) => thing.name && thing !== own);
  const rows = others.map(({ name = "", x, y }) => {
    const [row, place] = [document.createElement("li"), document.createElement("span")];
    place.textContent = `at ${x.toFixed(1)}, ${y.toFixed(1)}`;
    row.append(name, place);
    return row;
  });
  find("#players").replaceChildren(...rows);
}

/** @param {number} entities @param {number} bytes */
export function showTraffic(entities, bytes) {
  find("#traffic").textContent = entities ? `${entities} entities, ${bytes.toLocaleString("en")} bytes a second` : "";
}

find("#notice button").addEventListener("click", () => location.reload());
