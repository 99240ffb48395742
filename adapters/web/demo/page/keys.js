// Turns the keys that are down into the server's input.

const WAYS = { west: ["ArrowLeft", "KeyA"], east: ["ArrowRight", "KeyD"], south: ["ArrowDown", "KeyS"], north: ["ArrowUp", "KeyW"] };

/** @type {Set<string>} */
const down = new Set();

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  down.add(event.code);
  if (event.code.startsWith("Arrow")) event.preventDefault();
});
addEventListener("keyup", (event) => down.delete(event.code));
addEventListener("blur", () => down.clear());

/** @param {string[]} codes */
const any = (codes) => Number(codes.some((code) => down.has(code)));

export function input() {
  return Uint8Array.of(any(WAYS.east) - any(WAYS.west), any(WAYS.north) - any(WAYS.south), any(["ShiftLeft", "ShiftRight"]));
}
