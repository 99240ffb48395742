// Talks to the server. The types mirror the structs of the same names in ../src.

/**
 * @typedef {{ id: string, name: string }} Link
 * @typedef {{ slot: number, offset: number[], sides: number[], radii: number[] }} Sight
 * @typedef {{ tick: string, chunkSize: number, tileSize: number, maps: Link[], viewers: Sight[] | null }} Caption
 * @typedef {{ caption: Caption, rows: Uint32Array, chunks: Int32Array | null, walls: Int32Array | null }} Picture
 * @typedef {Link & { bytes: number, ackDelay: number | null, backlog: number, lossPerThousand: number, repeats: number, budgetSpent: boolean }} SessionRow
 * @typedef {{ name: string, milliseconds: number[] }} StageHistory
 * @typedef {{ name: string, component: boolean, bytes: number }} Part
 * @typedef {{ entities: number, protocol: number, stages: StageHistory[], sessions: SessionRow[], bytes: Part[] }} Report
 */

/**
 * @template T
 * @typedef {{ first: T[], total: number }} List
 */

/**
 * @typedef {object} Verdict
 * @property {Link} session
 * @property {"present" | "waiting" | "detached" | "hidden"} state
 * @property {string} reason
 * @property {number | null} period
 * @property {number | null} viewer
 * @property {[number, number[]] | null} wall
 * @property {number[] | null} senses
 * @property {number[] | null} vaguePosition
 * @property {List<Reading>} readings
 */

/** @typedef {{ name: string, read: boolean, reason: string }} Reading */

/**
 * @typedef {object} Description
 * @property {string} id
 * @property {string} name
 * @property {string} tag
 * @property {Link[]} parents
 * @property {List<Link>} children
 * @property {number[] | null} position
 * @property {number | null} tier
 * @property {string[]} mask
 * @property {number[] | null} signal
 * @property {number} extent
 * @property {boolean} concealed
 * @property {string | null} limitedTo
 * @property {Link | null} owner
 * @property {string | null} team
 * @property {List<Link | string>} forcedFor
 * @property {List<Link | string>} overriddenFor
 * @property {List<Link | string>} limitedOverrides
 * @property {List<Link>} viewerOf
 * @property {List<Link>} holders
 * @property {List<[string, number]>} components
 * @property {Verdict | null} verdict
 */

/** The server writes at least every two seconds, so this much silence is a dead link. */
const SILENCE_MS = 8000;

/** The server's own sentence on why it turned a request down. */
export class Refusal extends Error {}

/**
 * @param {string} route
 * @param {Record<string, string | null>} parameters
 * @param {AbortSignal} [signal]
 */
async function get(route, parameters, signal) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value !== null) query.set(name, value);
  const response = await fetch(`api/${route}?${query}`, { signal });
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

/**
 * @param {string | null} session
 * @returns {Promise<Report>}
 */
export async function report(session) {
  return (await get("report", { session })).json();
}

/**
 * @param {string} id
 * @param {string | null} session
 * @returns {Promise<Description | null>} Null if it has despawned.
 */
export async function describe(id, session) {
  return (await get("entity", { id, session })).json();
}

/**
 * @param {string} text
 * @returns {Promise<List<Link>>}
 */
export async function search(text) {
  return (await get("search", { text })).json();
}

/**
 * Yields each picture, or null while the game is not ticking, until the link breaks or `signal` aborts. It always
 * ends by throwing. ../src/stream.rs gives the format.
 * @param {string | null} session
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Picture | null>}
 */
export async function* pictures(session, signal) {
  const body = /** @type {ReadableStream<Uint8Array>} */ ((await get("pictures", { session }, signal)).body);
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
  const [chunks, walls] = [section(), section()].map((cells) => (cells.byteLength ? new Int32Array(cells, 4) : null));
  const rows = new Uint32Array(section());
  return { chunks, walls, rows, caption: JSON.parse(new TextDecoder().decode(section())) };
}
