// The controls of a replay. The page keeps the playhead, and names its tick in every question.

/** @import { Caption } from "./api.js" */
import { find, findInput, onAction, setText, whole } from "./dom.js";

export class Playback {
  /** @type {bigint | null} The tick that is wanted, or while playing the one that is shown. Null unless this is a replay. */
  tick = null;
  #playing = false;
  #span = [0n, 0n];
  #ticksPerSecond = 30;
  #slider = findInput("#position");
  #speed = findInput("#speed");
  #onChange;

  /** @param {() => void} onChange Must ask for pictures afresh. */
  constructor(onChange) {
    this.#onChange = onChange;
    find("#play").onclick = () => this.toggle();
    find("#back").onclick = () => this.step(-1);
    find("#forward").onclick = () => this.step(1);
    this.#speed.onchange = onChange;
    this.#slider.oninput = () => this.seek(this.#span[0] + BigInt(this.#slider.value));
    onAction("tick", (tick) => this.seek(BigInt(tick)));
  }

  /** How many ticks pass in a second. */
  get rate() {
    return this.#playing ? this.#ticksPerSecond * Number(this.#speed.value) : 0;
  }

  reset() {
    [this.tick, this.#playing] = [null, false];
  }

  toggle() {
    if (this.tick === null) return;
    this.#go(!this.#playing && this.tick >= this.#span[1] ? this.#span[0] : this.tick, !this.#playing);
  }

  /** @param {number} ticks */
  step(ticks) {
    if (this.tick !== null) this.seek(this.tick + BigInt(ticks));
  }

  /** @param {bigint} tick */
  seek(tick) {
    const [first, last] = this.#span;
    this.#go(tick < first ? first : tick > last ? last : tick, false);
  }

  /**
   * @param {bigint} tick
   * @param {boolean} playing
   */
  #go(tick, playing) {
    [this.tick, this.#playing] = [tick, playing];
    setText(find("#play"), playing ? "Pause" : "Play");
    this.#onChange();
  }

  /** @param {Caption} caption Of the picture that has just come. */
  follow({ tick, timeline }) {
    if (!timeline) {
      delete document.body.dataset.replay;
      return;
    }
    document.body.dataset.replay = timeline.isWorld ? "world" : "session";
    const [first, last] = (this.#span = [BigInt(timeline.first), BigInt(timeline.last)]);
    this.#ticksPerSecond = timeline.ticksPerSecond;
    if (this.#playing || this.tick === null) this.tick = BigInt(tick);
    Object.assign(this.#slider, { max: String(last - first), value: String(this.tick - first) });
    setText(find("#clock"), timeline.problem ?? `Tick ${whole(BigInt(tick))} of ${whole(last)} · ${this.#clock(BigInt(tick))} of ${this.#clock(last)}`);
    find("#clock").classList.toggle("problem", timeline.problem !== null);
    if (this.#playing && (this.tick >= last || timeline.problem)) this.seek(this.tick);
  }

  /** @param {bigint} tick */
  #clock(tick) {
    const tenths = Math.max(0, Math.floor((10 * Number(tick - this.#span[0])) / this.#ticksPerSecond));
    return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
  }
}
