// The inbox's cards, one for each kind of thing that waits.

import { send } from "../api.js";
import { h } from "../dom.js";
import { ago, moment, sentence } from "../format.js";
import { link } from "../route.js";
import { projectName } from "../stage.js";
import { advice, command, dotted, field, fold, select } from "./basics.js";
import { diff } from "./diff.js";
import { pathWarning, revealedPath } from "./reveal.js";
import { abortStatus, badge, isAbort, runStatus, status } from "./status.js";

const GRANT_HOURS = [
  ["1", "for 1 hour"],
  ["12", "for 12 hours"],
  ["24", "for 1 day"],
  ["168", "for 1 week"],
];
const ITEM_STATES = {
  ready: "The item is ready for another attempt.",
  running: "Another attempt is running.",
  blocked: "The item is blocked.",
  failed: "The item has no attempt left.",
  done: "The item has since landed.",
};
const OBSTACLES = {
  blocked: "The item still waits for another decision.",
  failed: "The item will not run until you retry it.",
};

const quote = (text) => text && h("blockquote", sentence(text));
const runLink = ({ project, runId }, label) => h("a.more", { href: link("runs", project, runId) }, label);
const wanted = (path) => h("div.wanted", revealedPath(path), pathWarning(path));

function grantForm({ action, about, decide }, path) {
  const grant = ({ hours }) => {
    const until = new Date(Date.now() + hours * 3_600_000);
    return decide(`Granted until ${moment(until)}.`, send("POST", "/exemptions", { ...about, path, expiresAt: until }));
  };
  return action.form(
    "form.choices",
    grant,
    h("button.primary.decides", "Grant"),
    select({ name: "hours", "aria-label": "How long the grant lasts" }, GRANT_HOURS, "12"),
  );
}

function refusalForm({ action }, verb, work) {
  return fold(
    `${verb}…`,
    action.form(
      "form.stack",
      work,
      field("Reason, for the agent (optional)", h("textarea", { name: "reason", rows: 2 })),
      h("button.danger.decides", verb),
    ),
  );
}

function exemption(card) {
  const { path, text } = card.subject;
  const deny = ({ reason }) =>
    card.decide("Denied.", send("POST", "/exemptions", { ...card.about, path, reason, decision: "denied" }));
  return {
    status: status("blocked", "Asks for a path"),
    body: [wanted(path), quote(text.replace(`the agent needs ${path}: `, ""))],
    controls: [grantForm(card, path), refusalForm(card, "Deny", deny)],
  };
}

function question(card) {
  const reply = ({ answer }) =>
    card.decide("Answered.", send("POST", "/questions", { ...card.about, question: card.subject.text, answer }));
  return {
    status: status("blocked", "Question"),
    body: quote(card.subject.text),
    controls: card.action.form(
      "form.stack",
      reply,
      field("Your answer", h("textarea", { name: "answer", rows: 2, required: true })),
      h("button.primary.decides", "Send answer"),
    ),
  };
}

function approval(card) {
  const { node, tree, text, runId } = card.subject;
  const rule = (approved, feedback) =>
    card.decide(
      approved ? "Approved." : "Rejected.",
      send("POST", "/approvals", { ...card.about, node, tree, approved, feedback }),
    );
  return {
    status: status("blocked", "Approval"),
    body: [
      quote(text),
      card.patch ? diff(card.patch, runId) : h("p.problem", `Its diff cannot be shown: ${card.patchError}`),
      runLink(card.subject, "See the run"),
    ],
    controls: [
      card.patch &&
        h(
          "div.choices",
          card.action.button("button.primary.decides", "Approve", () => rule(true)),
        ),
      refusalForm(card, "Reject", ({ reason }) => rule(false, reason || null)),
    ],
  };
}

function retryButton({ action, about, decide }) {
  const retry = () => decide("Its attempts are back.", send("POST", "/retries", about));
  return h("div.choices", action.button("button.decides", "Retry", retry));
}

function stuck(card) {
  const { kind, text } = card.subject;
  return {
    status: isAbort(text) ? status("aborted", "Failed by abort") : status(kind),
    body: quote(text),
    controls: retryButton(card),
  };
}

function abort(card) {
  const { abortCode, reason, paths, grantable, granted, itemState } = card.subject;
  const offer = (path) =>
    h(
      "div.stack",
      { key: path },
      wanted(path),
      granted.includes(path) && h("p", badge(status("granted"))),
      grantable.includes(path) && !card.gone && grantForm(card, path),
    );
  return {
    status: abortStatus(abortCode),
    body: [
      h("p", paths.length ? "The work touched paths that the rails forbid, and was put back." : sentence(reason)),
      paths.map(offer),
      h("p.foot", runLink(card.subject, "See what it did"), itemState && h("span.muted", ITEM_STATES[itemState])),
      itemState === "failed" && granted.length > 0 && retryButton(card),
    ],
  };
}

function heldRun({ subject }) {
  return {
    status: runStatus(subject),
    body: [quote(subject.reason), runLink(subject, "See the run")],
    controls: advice(subject.next),
  };
}

/** In the order in which they are listed. */
export const CARDS = { exemption, question, abort, approval, run: heldRun, failed: stuck, blocked: stuck };

export function whatHappensNext(project, nightIsRunning) {
  return nightIsRunning
    ? "A night is running, and will take the item up."
    : [`No night is running. In ${projectName(project)}, start one: `, command("nightrail work")];
}

export function cardView(card, nightIsRunning) {
  const { project, item, title, runId, startedAt } = card.subject;
  const { status: state, body, controls } = CARDS[card.kind](card);
  const next = OBSTACLES[card.subject.itemState ?? card.itemState] ?? whatHappensNext(project, nightIsRunning);
  const settled = card.outcome ? [h("strong", card.outcome), " ", next] : card.gone && "This no longer waits.";
  return h(
    "article.card",
    {
      key: card.id,
      id: card.id,
      tabindex: -1,
      "aria-labelledby": `${card.id}-title`,
      class: `${settled && controls ? "settled" : state.tone} ${card.isTarget ? "target" : ""}`,
      style: { "min-height": `${card.height ?? 0}px` },
    },
    h(
      "header",
      badge(state),
      h("span.muted", dotted(projectName(project), item ?? runId, startedAt && ago(startedAt))),
    ),
    h("h2", { id: `${card.id}-title` }, title || "A night"),
    body,
    !settled && controls,
    h("div.outcome", { role: "status" }, settled && h("p", settled)),
    card.action.problem,
  );
}
