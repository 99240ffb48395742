// The facts of the picked session.

/** @import { Caption, Picked } from "./api.js" */
import { decimal, find, spans, ticks, whole } from "./dom.js";
import { Facts } from "./facts.js";

export class PickedSession {
  #facts;

  /** @param {() => void} onUnfold */
  constructor(onUnfold) {
    this.#facts = new Facts("#picked", onUnfold);
  }

  /**
   * @param {Picked | null} session
   * @param {Caption} caption
   */
  show(session, { viewers }) {
    const facts = this.#facts;
    find("#picked").hidden = session === null;
    if (!session) return facts.clear();
    const { frameBudget, isLinkBudget, lossPerThousand, repeats, stalest } = session;
    const range = viewers?.[0]?.verticalRange;
    facts.list("Groups", session.groups, (group) => spans([group]), "none");
    facts.text("Byte budget", frameBudget === 0 ? "none" : `${whole(frameBudget)} B a frame${isLinkBudget ? ", set by its link" : ""}`);
    facts.text("Entry budget", `${whole(session.enterBudget)} a tick, ${whole(session.newBudget)} of them new`);
    const loss = `${(lossPerThousand / 10).toFixed(1)}%, so a change is sent ${repeats === 0 ? "once" : `${repeats + 1} times`}`;
    facts.text("Loss", document.body.dataset.protocol === "2" ? loss : null);
    facts.text("Sees", range && `${decimal(range[0])} down and ${decimal(range[1])} up`);
    facts.list("Stalest", stalest ? [stalest] : [], ([entity, age]) => spans([entity, `, by ${ticks(age)}`]), "nothing");
  }
}
