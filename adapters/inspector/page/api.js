// Talks to the server. The types mirror the structs of the same names in ../src.

/**
 * @typedef {{ id: string, name: string, to?: "session" | "group" }} Link
 * @typedef {(Link | string)[]} Phrase
 * @typedef {{ session: string | null, tick: string | null }} Focus
 * @typedef {{ slot: number, offset: number[], sides: number[], radii: number[], verticalRange: number[] | null }} Sight
 * @typedef {{ first: string, last: string, ticksPerSecond: number, isWorld: boolean, problem: string | null }} Timeline
 * @typedef {{ name: string, milliseconds: number[] }} StageHistory
 * @typedef {{ name: string, component: boolean, bytes: number }} Part
 * @typedef {{ name: string, read: boolean, phrase: Phrase }} Reading
 * @typedef {{ exists: boolean, transitions: List<[string, boolean]> }} History
 */

/**
 * @template T
 * @typedef {{ first: T[], total: number }} List
 */

/**
 * @typedef {object} Caption
 * @property {string} run
 * @property {string} tick
 * @property {number} chunkSize
 * @property {number} tileSize
 * @property {[number, number][]} rates
 * @property {Link[]} maps
 * @property {Link | null} session
 * @property {Sight[] | null} viewers
 * @property {Timeline | null} timeline
 */

/**
 * @typedef {object} Picture A list is null if it is unchanged.
 * @property {Caption} caption
 * @property {Uint32Array} rows
 * @property {Uint32Array} extras
 * @property {Int32Array | null} chunks
 * @property {Int32Array | null} walls
 * @property {Int32Array | null} boxes
 * @property {Int32Array | null} tilts
 */

/**
 * @typedef {Link & { bytes: number, ackDelay: number | null, backlog: number, lossPerThousand: number, repeats: number,
 *   budgetSpent: boolean, groups: Link[] }} SessionRow
 * @typedef {SessionRow & { enterBudget: number, newBudget: number, frameBudget: number, isLinkBudget: boolean,
 *   stalest: [Link, number] | null }} Picked
 * @typedef {{ entities: number, protocol: number, stages: StageHistory[], sessions: SessionRow[], picked: Picked | null,
 *   bytes: Part[] }} Report
 */

/**
 * @typedef {object} Verdict
 * @property {Link} session
 * @property {"present" | "waiting" | "detached" | "hidden"} state
 * @property {Phrase} phrase
 * @property {number | null} period
 * @property {[number, boolean] | null} stale
 * @property {number | null} viewer
 * @property {[number, number[]] | null} wall
 * @property {[number, number[][]] | null} obstacle
 * @property {number[] | null} senses
 * @property {number[] | null} vaguePosition
 * @property {List<Reading>} readings
 */

/**
 * @typedef {object} Settings
 * @property {string[]} mask
 * @property {number[] | null} signal
 * @property {number} extent
 * @property {boolean} concealed
 * @property {string | null} limitedTo
 * @property {Link | null} owner
 * @property {Link | null} team
 * @property {List<Link | string>} forcedFor
 * @property {List<Link | string>} overriddenFor
 * @property {List<Link | string>} limitedOverrides
 * @property {List<Link>} seesFor
 * @property {List<Phrase>} seenBy
 * @property {number | null} height
 * @property {number | null} floor
 * @property {number | null} ceiling
 */

/**
 * @typedef {Link & Partial<Settings> & { tag: string | null, parents: Link[], children: List<Link>, position: number[] | null,
 *   tier: number | null, viewerOf: List<Link>, holders: List<Link>, components: List<[string, number, Phrase]>,
 *   verdict: Verdict | null, history: History | null }} Description
 */

/** The server writes at least every two seconds, so this much silence is a dead link. */
const SILENCE_MS = 8000;

/** The server's own sentence on why it turned a request down. */
export class Refusal extends Error {}

/**
 * @param {string} route
 * @param {Record<string, string | number | null>} parameters
 * @param {AbortSignal} [signal]
 */
async function get(route, parameters, signal) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value !== null) query.set(name, String(value));
  const response = await fetch(`api/${route}?${query}`, { signal });
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

/**
 * @param {Focus} focus
 * @returns {Promise<Report>}
 */
export async function report(focus) {
  return (await get("report", focus)).json();
}

/**
 * @param {string} id
 * @param {Focus} focus
 * @param {number | null} limit How long each list may be, if not the usual.
 * @returns {Promise<Description | null>} Null if it has despawned.
 */
export async function describe(id, focus, limit) {
  return (await get("entity", { id, ...focus, limit })).json();
}

/**
 * @param {string} text
 * @param {number} skip
 * @param {Focus} focus
 * @returns {Promise<List<Link>>}
 */
export async function search(text, skip, focus) {
  return (await get("search", { text, skip, ...focus })).json();
}

/**
 * Yields each picture, or null while the game is not ticking, until the link breaks or `signal` aborts. It always
 * ends by throwing. ../src/stream.rs gives the format.
 * @param {Focus & { rate: number }} start With how many ticks of a replay pass in a second.
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Picture | null>}
 */
export async function* pictures(start, signal) {
  const body = /** @type {ReadableStream<Uint8Array>} */ ((await get("pictures", start, signal)).body);
  const reader = body.getReader();
  /** @type {Uint8Array} */
  let unread = new Uint8Array();

  /** @param {number} length */
  async function read(length) {
    const bytes = new Uint8Array(length);
    for (let filled = 0; filled < length; ) {
      if (unread.length === 0) {
        const timer = setTimeout(() => reader.cancel(), SILENCE_MS);
        const { value } = await reader.read().finally(() => clearTimeout(timer));
        if (!value) throw new Error("the stream of pictures has ended");
        unread = value;
      }
      const piece = unread.subarray(0, length - filled);
      bytes.set(piece, filled);
      filled += piece.length;
      unread = unread.subarray(piece.length);
    }
    return bytes.buffer;
  }

  for (;;) {
    const [length] = new Uint32Array(await read(4));
    const message = await read(length);
    signal.throwIfAborted();
    yield length === 0 ? null : decode(message);
  }
}

/**
 * @param {ArrayBuffer} message
 * @returns {Picture}
 */
function decode(message) {
  let end = 0;
  const section = () => {
    const start = end + 4;
    end = start + new DataView(message).getUint32(end, true);
    return message.slice(start, end);
  };
  const list = () => {
    const items = section();
    return items.byteLength ? new Int32Array(items, 4) : null;
  };
  return {
    chunks: list(),
    walls: list(),
    rows: new Uint32Array(section()),
    caption: JSON.parse(new TextDecoder().decode(section())),
    extras: new Uint32Array(section()),
    boxes: list(),
    tilts: list(),
  };
}
