// One WebTransport session, as records, frames and datagrams.

import { type Bytes, concat, Limit, Records, Slices, Tag } from "./wire.js";

/** The codes of a close, in order. */
const CLOSES = ["closed", "kicked", "timedOut", "flooding", "broken", "replaced"] as const;

/** A browser does not tell a host that is down from one that has another certificate or forbids this site. All are `unreachable`. */
export type Cause = (typeof CLOSES)[number] | "refused" | "unreachable";

/** Why a connection ended, or never began. The reason may come from the host, so show it as text. */
export interface Disconnect {
  cause: Cause;
  reason: string;
}

/** If one of these throws, the host has broken the protocol. None is called after the end. */
export interface Listener {
  onRecord(kind: number, body: Bytes): void;
  onFrame(frame: Bytes): void;
  onMessage(message: Bytes): void;
  onEnd(why: Disconnect): void;
}

/** How long an ack or an unreliable message may wait for room on the path, in milliseconds. */
const DATAGRAM_LIFETIME = 100;

const ignore = (): void => {};

export class Connection {
  /** When anything last came from the host, or else when the attempt began. */
  heardAt: number = performance.now();
  /** Whether the host has answered, and so has been sent the first record. */
  isOpen = false;
  #listener?: Listener;
  #transport?: WebTransport;
  #records?: WritableStreamDefaultWriter<Bytes>;
  #datagrams?: WritableStreamDefaultWriter<Bytes>;

  constructor(url: string, certificate: Bytes | undefined, hello: Bytes, listener: Listener) {
    this.#listener = listener;
    this.#open(url, certificate, hello).catch((error: Error) => this.#end({ cause: "unreachable", reason: error.message }));
  }

  writeRecord(record: Bytes): void {
    this.#records?.write(record).catch(ignore);
  }

  sendDatagram(tag: number, body: Uint8Array): void {
    this.#datagrams?.write(concat([[tag], body])).catch(ignore);
  }

  /** Tells the host that the page has left, and reports nothing more. */
  close(): void {
    this.#listener = undefined;
    this.#transport?.ready.then(() => this.#transport?.close()).catch(ignore);
  }

  /** Reports nothing more, and tells the host nothing, so that it goes on holding the session. */
  abandon(): void {
    this.#listener = undefined;
  }

  async #open(url: string, certificate: Bytes | undefined, hello: Bytes): Promise<void> {
    const value = certificate && (await crypto.subtle.digest("SHA-256", certificate));
    const transport = new WebTransport(url, value && { serverCertificateHashes: [{ algorithm: "sha-256", value }] });
    this.#transport = transport;
    transport.closed.then(
      ({ closeCode = 0, reason = "" }) => this.#end({ cause: CLOSES[closeCode] ?? "broken", reason }),
      (error: Error) => this.#end({ cause: this.isOpen ? "timedOut" : "unreachable", reason: error.message }),
    );
    await transport.ready;
    const stream = await transport.createBidirectionalStream();
    if (!this.#listener) return transport.close();
    transport.datagrams.outgoingMaxAge = DATAGRAM_LIFETIME;
    // A browser keeps only one by default, and a frame may have four.
    transport.datagrams.incomingHighWaterMark = 4 * Limit.frames;
    this.#records = stream.writable.getWriter();
    this.#datagrams = transport.datagrams.writable.getWriter();
    this.writeRecord(hello);
    this.isOpen = true;
    this.heardAt = performance.now();

    const [records, slices] = [new Records(), new Slices()];
    this.#each<Bytes>(stream.readable, (chunk) => {
      for (const [kind, body] of records.add(chunk)) this.#listener?.onRecord(kind, body);
    });
    this.#each<Bytes>(transport.datagrams.readable, (datagram) => this.#onDatagram(datagram, slices));
    this.#each<ReadableStream<Bytes>>(transport.incomingUnidirectionalStreams, (frame) => this.#readFrame(frame));
  }

  #onDatagram(datagram: Bytes, slices: Slices): void {
    if (datagram[0] === Tag.heartbeat) return;
    if (datagram[0] === Tag.message) return this.#listener?.onMessage(datagram.subarray(1));
    if (datagram[0] !== Tag.slice) throw new Error(`a datagram with the unexpected tag ${datagram[0]}`);
    const frame = slices.add(datagram.subarray(1));
    if (frame) this.#listener?.onFrame(frame);
  }

  async #readFrame(stream: ReadableStream<Bytes>): Promise<void> {
    const chunks: Bytes[] = [];
    let length = 0;
    const isWhole = await this.#each(stream, (chunk) => {
      if ((length += chunk.length) > Limit.frame) throw new Error("a frame is past the limit");
      chunks.push(chunk);
    });
    if (isWhole) this.#listener?.onFrame(concat(chunks));
  }

  /** Resolves to whether the stream came to its end. If it fails with the session, `closed` tells why. */
  async #each<T>(stream: ReadableStream<T>, take: (item: T) => void): Promise<boolean> {
    const reader = stream.getReader();
    while (this.#listener) {
      const next = await reader.read().catch(ignore);
      if (!next || next.done) return next !== undefined;
      this.heardAt = performance.now();
      try {
        take(next.value);
      } catch (error) {
        this.#end({ cause: "broken", reason: (error as Error).message });
        this.close();
      }
    }
    return false;
  }

  #end(why: Disconnect): void {
    const listener = this.#listener;
    this.#listener = undefined;
    listener?.onEnd(why);
  }
}
