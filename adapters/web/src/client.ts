// A page's session at a host, over all the connections that it takes.

import { Connection, type Disconnect } from "./connection.js";
import { type Bytes, concat, count, Limit, readCount, record, RecordKind, Tag, view, weight } from "./wire.js";

export interface ClientOptions {
  /** The host, such as `https://play.example.com:4433`. */
  url: string;
  /** What the game decides by. */
  token: string | Uint8Array;
  /** The host's own certificate as DER, if no authority has signed it. */
  certificate?: Uint8Array;
  /** How long the host may be silent, and how long joining may take, in milliseconds. It is 10,000 by default. */
  timeout?: number;
}

/**
 * What has happened since the last poll. After `suspended`, keep the replica and keep polling: the client is making a new
 * connection while the host holds its session. Nothing comes after `disconnected`.
 */
export type ClientEvent =
  | { type: "joined" | "suspended" | "resumed" }
  | { type: "frame" | "message"; data: Uint8Array }
  | ({ type: "disconnected" } & Disconnect);

/** An attempt to resume that has connected, but has had no verdict for so many milliseconds, is made again. */
const ATTEMPT = 3000;

/** Each attempt that fails adds this to the wait before the next, up to ten times. A browser slows down a page that fails often. */
const BACKOFF = 500;

function checkLength(what: string, bytes: Uint8Array, limit: number): void {
  if (!(bytes instanceof Uint8Array)) throw new TypeError(`${what} must be a Uint8Array`);
  if (bytes.length > limit) throw new RangeError(`${what} of ${bytes.length} bytes is past the limit of ${limit}`);
}

/** A connection to a host. It starts to join at once. Poll it about once a tick. */
export class Client {
  #url: string;
  #certificate?: Bytes;
  #timeout: number;
  #connection: Connection;
  /** Those that have gone silent. Closing one would end the session, if the host still had it there. */
  #abandoned: Connection[] = [];
  #failures = 0;
  #retryAt = Infinity;
  #state: "joining" | "joined" | "resuming" | "ended" = "joining";
  /** When joining or resuming has taken too long. */
  #deadline: number;
  #resume?: { token: Bytes; grace: number; nonce: Bytes };
  #events: ClientEvent[] = [];
  #frames: Bytes[] = [];
  #incomingWeight = 0;
  /** How many reliable messages have come, and how many the last receipt said. */
  #received = 0;
  #reported = 0;
  /** The reliable messages that the host's game may not have taken, from number `#confirmed` on. */
  #outgoing: Bytes[] = [];
  #confirmed = 0;

  constructor({ url, token, certificate, timeout = 10_000 }: ClientOptions) {
    const bytes = typeof token === "string" ? new TextEncoder().encode(token) : token;
    checkLength("a token", bytes, Limit.token);
    if (!(timeout >= 100)) throw new RangeError(`the timeout is ${timeout}, and must be at least 100 ms`);
    if (typeof WebTransport === "undefined") throw new Error("WebTransport needs a newer browser, and a page on HTTPS or localhost");
    this.#url = url;
    this.#certificate = certificate && new Uint8Array(certificate);
    this.#timeout = timeout;
    this.#deadline = performance.now() + timeout;
    this.#connection = this.#connect(record(RecordKind.plain, bytes));
  }

  /** Takes what has happened. Of the frames, it keeps only the last 16 between two polls. */
  poll(): ClientEvent[] {
    const now = performance.now();
    const silence = now - this.#connection.heardAt;
    if (this.#state === "joined") {
      if (silence > this.#timeout) this.#onEnd({ cause: "timedOut", reason: "" });
      else this.#sendReceipt();
    } else if (now > this.#deadline) {
      this.#finish({ cause: "timedOut", reason: "" });
    } else if (this.#state === "resuming" && (now > this.#retryAt || (this.#connection.isOpen && silence > ATTEMPT))) {
      this.#attemptToResume();
    }
    const frames = this.#state === "joined" ? this.#frames.splice(0) : [];
    this.#incomingWeight = 0;
    return [...this.#events.splice(0), ...frames.map((data) => ({ type: "frame" as const, data }))];
  }

  /** Sends a replica's ack. Do so once a tick, even if no frame came. */
  sendAck(ack: Uint8Array): void {
    checkLength("an ack", ack, Limit.unreliable);
    if (this.#state === "joined") this.#connection.sendDatagram(Tag.ack, ack);
  }

  /** Sends a message of up to 1 KiB, which arrives at most once. It is lost unless the client is joined. */
  sendUnreliable(message: Uint8Array): void {
    checkLength("an unreliable message", message, Limit.unreliable);
    if (this.#state === "joined") this.#connection.sendDatagram(Tag.message, message);
  }

  /** Sends a message of up to 64 KiB, which arrives once and in order. It throws before `joined`, and if 256 KiB are waiting. */
  sendReliable(message: Uint8Array): void {
    checkLength("a reliable message", message, Limit.reliable);
    if (this.#state === "joining" || this.#state === "ended") throw new Error("not connected");
    if (this.#outgoing.reduce((sum, waiting) => sum + weight(waiting), weight(message)) > Limit.queue) {
      throw new Error("the host is not keeping up with its reliable messages");
    }
    this.#outgoing.push(new Uint8Array(message));
    if (this.#state === "joined") this.#connection.writeRecord(record(RecordKind.plain, message));
  }

  /** Leaves the game. */
  close(): void {
    this.#state = "ended";
    for (const connection of [this.#connection, ...this.#abandoned.splice(0)]) connection.close();
  }

  #connect(hello: Bytes): Connection {
    return new Connection(this.#url, this.#certificate, hello, {
      onRecord: (kind, body) => (this.#state === "joined" ? this.#onRecord(kind, body) : this.#onVerdict(kind, body)),
      onFrame: (frame) => {
        if (this.#frames.push(frame) > Limit.frames) this.#frames.shift();
      },
      onMessage: (data) => {
        if (this.#state === "joined" && this.#incomingWeight + weight(data) <= Limit.queue) this.#keep(data);
      },
      onEnd: (why) => this.#onEnd(why),
    });
  }

  #onVerdict(kind: number, body: Bytes): void {
    if (kind === RecordKind.plain && body[0] === 1) {
      return this.#finish({ cause: "refused", reason: new TextDecoder().decode(body.subarray(1)) });
    }
    if (kind === RecordKind.welcome && body.length === 56) {
      const nonce = crypto.getRandomValues(new Uint8Array(24));
      this.#resume = { token: body.slice(0, 32), grace: view(body).getUint32(32, true), nonce };
      // The host has these, though its game may not have taken them all.
      this.#confirm(readCount(body, 36));
      for (const message of this.#outgoing) this.#connection.writeRecord(record(RecordKind.plain, message));
      this.#reported = 0;
    } else if (kind !== RecordKind.plain || body[0] !== 0) {
      throw new Error("a malformed verdict");
    }
    this.#events.push({ type: this.#state === "joining" ? "joined" : "resumed" });
    this.#state = "joined";
    this.#failures = 0;
    for (const connection of this.#abandoned.splice(0)) connection.close();
  }

  #onRecord(kind: number, body: Bytes): void {
    if (kind === RecordKind.receipt) return this.#confirm(readCount(body, 0));
    if (kind !== RecordKind.plain) throw new Error(`a record of the unexpected kind ${kind}`);
    this.#received += 1;
    this.#keep(body);
  }

  #keep(data: Bytes): void {
    this.#incomingWeight += weight(data);
    this.#events.push({ type: "message", data });
  }

  #confirm(total: number): void {
    this.#confirmed += this.#outgoing.splice(0, total - this.#confirmed).length;
  }

  #sendReceipt(): void {
    if (this.#reported < this.#received) this.#connection.writeRecord(record(RecordKind.receipt, count(this.#received)));
    this.#reported = this.#received;
  }

  #onEnd(why: Disconnect): void {
    const isLost = why.cause === "timedOut" || why.cause === "unreachable";
    if (!isLost || !this.#resume) return this.#finish(why);
    if (this.#state === "resuming") {
      this.#retryAt = performance.now() + BACKOFF * Math.min(++this.#failures, 10);
      return;
    }
    this.#state = "resuming";
    this.#deadline = performance.now() + this.#resume.grace;
    this.#events.push({ type: "suspended" });
    this.#attemptToResume();
  }

  #attemptToResume(): void {
    if (!this.#resume) return;
    const hello = concat([this.#resume.token, this.#resume.nonce, count(this.#received)]);
    this.#connection.abandon();
    this.#abandoned.push(this.#connection);
    this.#retryAt = Infinity;
    this.#connection = this.#connect(record(RecordKind.resume, hello));
  }

  #finish(why: Disconnect): void {
    if (this.#state !== "ended") this.#events.push({ type: "disconnected", ...why });
    this.close();
  }
}
