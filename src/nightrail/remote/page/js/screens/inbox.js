// All that waits for a person, in every project.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, number, sentence } from "../format.js";
import { empty, heading } from "../parts/basics.js";
import { cardView, whatHappensNext } from "../parts/cards.js";
import { Deck } from "../parts/deck.js";
import { exemptionLine } from "../parts/settings.js";
import { badge, status } from "../parts/status.js";
import { link } from "../route.js";
import { projectName, refresh, toast } from "../stage.js";

const subjectOf = ({ summary, ...more }) => ({
  ...summary,
  ...more,
  kind: summary.status === "aborted" ? "abort" : "run",
});

function goTo(element) {
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block: "start" });
}

export function inboxScreen(project, item) {
  const isTarget = (subject) => Boolean(item) && subject.project === project && subject.item === item;
  const deck = new Deck(isTarget);
  let isPastTarget = null; // decided once, so that its note never pushes the cards down
  let expectsCards = true;

  async function fateOfTarget() {
    try {
      const [items, exemptions] = await Promise.all([get("/items", { project }), get("/exemptions", { project })]);
      return {
        found: items.find((each) => each.id === item),
        exemptions: exemptions.filter((each) => each.item === item),
      };
    } catch (error) {
      if (error.status !== 404) throw error;
      return {};
    }
  }

  function announce(card) {
    const onclick = () => {
      toast(null);
      goTo(card.element);
    };
    toast([`New: ${card.subject.title || "a night's abort"}`, h("button", { onclick }, "Show")]);
  }

  function showMore() {
    deck.showMore();
    expectsCards = true;
    refresh();
  }

  return {
    title: "Inbox",

    async load(shared) {
      const readAt = performance.now();
      const [{ waiting }, { running, notices }] = await Promise.all([shared, get("/overview")]);
      const subjects = [...waiting, ...notices.map(subjectOf)];
      isPastTarget ??= Boolean(item) && !subjects.some(isTarget);
      const fate = isPastTarget && (await fateOfTarget());
      const [fresh] = await deck.update(subjects, readAt);
      if (fresh && !expectsCards && deck.cards.size > 1) announce(fresh);
      expectsCards = false;
      return { waiting, running, fate };
    },

    shown: () => goTo(document.querySelector(".target")),

    view({ waiting, running, fate }) {
      const hasNight = (id) => running.some((run) => run.kind === "night" && run.project === id);
      const waits = waiting.length ? `${count(waiting.length, "thing")} to decide` : "Nothing to decide";
      const atWork =
        running.length > 0 &&
        h(
          "a",
          { href: running.length > 1 ? link("runs") : link("runs", running[0].project, running[0].runId) },
          `${running.length} running`,
        );
      return h(
        "div.narrow",
        heading("Inbox", [waits, atWork && " · ", atWork]),
        fate && fateCard(project, item, fate, hasNight(project)),
        [...deck.cards.values()].map((card) => cardView(card, hasNight(card.subject.project))),
        deck.heldBack > 0 && h("button", { onclick: showMore }, `Show more (${number(deck.heldBack)} left)`),
        deck.cards.size === 0 &&
          !fate &&
          empty("Nothing waits for you", "Requests, questions, approvals and aborts appear here as they happen."),
      );
    },
  };
}

function fateCard(project, item, { found, exemptions }, nightIsRunning) {
  const fates = {
    done: found?.commit ? ["It landed as ", h("code", found.commit.slice(0, 10)), "."] : "It is done.",
    running: "A round is at work on it.",
    ready: ["It is ready. ", whatHappensNext(project, nightIsRunning)],
  };
  return h(
    "article.card.target",
    { tabindex: -1, "aria-label": `What became of ${item}` },
    h("header", badge(status(found?.state ?? "gone")), h("span.muted", `${projectName(project)} · ${item}`)),
    found && h("h2", found.title),
    h(
      "p",
      found
        ? fates[found.state]
          ? ["This no longer waits. ", fates[found.state]]
          : "It waits again, below."
        : "This item is no longer in the backlog.",
    ),
    found?.lastFailure && found.state !== "done" && h("blockquote", sentence(found.lastFailure.split("\n")[0])),
    exemptions?.length > 0 && h("ul.stack", exemptions.map(exemptionLine)),
  );
}
