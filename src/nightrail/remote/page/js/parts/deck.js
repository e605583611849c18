// The inbox's cards keep their places for as long as it is open, so that no button slides under a finger:
// one that is settled stays, at its height, and a new one joins the end.

import { get, runPath } from "../api.js";
import { Action } from "./action.js";
import { CARDS } from "./cards.js";

const CARDS_AT_A_TIME = 25;
const KINDS = Object.keys(CARDS);
let cardsMade = 0;

const keyOf = ({ kind, project, item, title, path, node, tree, runId, text }) =>
  JSON.stringify([kind, project, item, title, path, node, tree, runId, kind === "question" && text]);

class Card {
  id = `card-${++cardsMade}`;
  action = new Action();

  constructor(subject, isTarget) {
    Object.assign(this, {
      subject,
      isTarget,
      kind: subject.kind,
      about: { project: subject.project, item: subject.item, title: subject.title },
    });
  }

  get element() {
    return document.getElementById(this.id);
  }

  /** Its controls are about to go, and must take neither its height nor the focus with them. */
  settle() {
    this.height = this.element?.getBoundingClientRect().height;
    if (this.element?.contains(document.activeElement)) this.element.focus({ preventScroll: true });
  }

  decide = async (outcome, request) => {
    const { state } = await request;
    this.settle();
    Object.assign(this, { outcome, decidedAt: performance.now(), itemState: state });
  };

  async loadPatch() {
    const { project, runId, tree } = this.subject;
    try {
      [this.patch] = await get(runPath(project, runId, "diff"), { tree });
    } catch (error) {
      this.patchError = error.message;
    }
  }
}

export class Deck {
  cards = new Map();
  #heldBack = null; // the keys of what did not fit at first

  constructor(isTarget) {
    this.isTarget = isTarget;
  }

  get heldBack() {
    return this.#heldBack.size;
  }

  showMore() {
    this.#heldBack = new Set([...this.#heldBack].slice(CARDS_AT_A_TIME));
  }

  /** Takes all that waited at `readAt`. Returns the cards that are new. */
  async update(subjects, readAt) {
    const sorted = subjects.toSorted((one, other) => KINDS.indexOf(one.kind) - KINDS.indexOf(other.kind));
    const present = new Map(sorted.map((subject) => [keyOf(subject), subject]));
    const late =
      this.#heldBack ??
      sorted
        .slice(CARDS_AT_A_TIME)
        .filter((each) => !this.isTarget(each))
        .map(keyOf);
    this.#heldBack = new Set([...late].filter((key) => present.has(key)));
    const fresh = [...present]
      .filter(([key]) => !this.cards.has(key) && !this.#heldBack.has(key))
      .map(([key, subject]) => [key, new Card(subject, this.isTarget(subject))]);
    // Before they are shown, as a diff that came later would move what is below it.
    const lacking = [...this.cards, ...fresh].filter(
      ([key, card]) => card.kind === "approval" && !card.patch && present.has(key),
    );
    await Promise.all(lacking.map(([, card]) => card.loadPatch()));
    for (const [key, card] of this.cards) {
      const subject = present.get(key);
      if (!subject && !card.gone) card.settle();
      if (subject && card.kind !== "abort" && card.decidedAt < readAt) card.outcome = null; // it has been asked again
      Object.assign(card, { subject: subject ?? card.subject, gone: !subject });
    }
    for (const [key, card] of fresh) this.cards.set(key, card);
    return fresh.map(([, card]) => card);
  }
}
