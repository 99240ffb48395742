// The records and datagrams of purview/2. docs/network.md has the format.

export type Bytes = Uint8Array<ArrayBuffer>;

export const RecordKind = { plain: 0, receipt: 1, resume: 2, welcome: 3 } as const;
export const Tag = { slice: 0, ack: 1, message: 2, heartbeat: 3 } as const;

export const Limit = {
  token: 1 << 14,
  reliable: 1 << 16,
  unreliable: 1 << 10,
  queue: 1 << 18,
  frames: 16,
  frame: 1 << 28,
} as const;

/** What a message counts for in a queue. */
export const weight = (message: Uint8Array): number => Math.max(message.length, 256);

export const view = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export function concat(parts: ArrayLike<number>[]): Bytes {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

export function count(value: number): Bytes {
  const bytes = new Uint8Array(8);
  view(bytes).setBigUint64(0, BigInt(value), true);
  return bytes;
}

export const readCount = (bytes: Uint8Array, offset: number): number => Number(view(bytes).getBigUint64(offset, true));

export function record(kind: number, body: Uint8Array): Bytes {
  return concat([[body.length, body.length >> 8, body.length >> 16, kind], body]);
}

/** Cuts a stream's chunks into records. */
export class Records {
  #partial: Bytes = new Uint8Array();

  *add(chunk: Bytes): Generator<[kind: number, body: Bytes]> {
    this.#partial = concat([this.#partial, chunk]);
    while (this.#partial.length >= 4) {
      const header = view(this.#partial).getUint32(0, true);
      const end = 4 + (header & 0xffffff);
      if (end > 4 + Limit.reliable) throw new Error(`a record of ${end - 4} bytes is past the limit`);
      if (this.#partial.length < end) return;
      const body = this.#partial.slice(4, end);
      this.#partial = this.#partial.subarray(end);
      yield [header >>> 24, body];
    }
  }
}

/** Puts frames together from their slices. Eight may be incomplete at once. */
export class Slices {
  #frames: { number: number; parts: (Bytes | undefined)[] }[] = [];

  /** Takes a slice without its tag, and gives the frame that it completes. */
  add(slice: Bytes): Bytes | undefined {
    const [index, total] = [slice[4], slice[5]];
    if (slice.length < 7 || index >= total || total > 4) throw new Error("a malformed slice of a frame");
    const number = view(slice).getUint32(0, true);
    const slot = number % 8;
    const ahead = this.#frames[slot] ? (number - this.#frames[slot].number) | 0 : 1;
    if (ahead < 0) return;
    if (ahead > 0) this.#frames[slot] = { number, parts: Array.from({ length: total }) };
    const { parts } = this.#frames[slot];
    if (parts.length !== total) throw new Error("a malformed slice of a frame");
    parts[index] = slice.subarray(6);
    if (!parts.every((part) => part !== undefined)) return;
    delete this.#frames[slot];
    return concat(parts);
  }
}
