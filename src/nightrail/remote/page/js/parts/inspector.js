// The graph of one pass, and one of its nodes in full. Both follow the run until a person chooses.

import { get, runPath } from "../api.js";
import { h } from "../dom.js";
import { money, sentence, short } from "../format.js";
import { redraw, refresh } from "../stage.js";
import { chip, chips, command, dotted, fold, panel, scroller } from "./basics.js";
import { attemptStatus, graph, timeTaken } from "./graph.js";
import { revealedPath } from "./reveal.js";
import { badge } from "./status.js";

const TERMINAL_ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

export class Inspector {
  #chosen = {};
  #texts = null;

  #choice({ attempts, steps }) {
    const pass = this.#chosen.pass ?? attempts.at(-1)?.iteration;
    const planners = new Set(steps.filter((step) => step.planning).map((step) => step.id));
    // A plan stands for the passes after it.
    const inPass = attempts.filter(
      (each) => each.iteration === pass || (planners.has(each.node) && each.iteration < pass),
    );
    const latest = (...words) => inPass.findLast((each) => words.includes(each.status));
    const node =
      this.#chosen.node ??
      (latest("running") ?? latest("fail", "error") ?? latest("pass", "done"))?.node ??
      steps[0]?.id;
    const tries = inPass.filter((each) => each.node === node);
    return { pass, inPass, node, tries, attempt: tries.find((each) => each.seq === this.#chosen.seq) ?? tries.at(-1) };
  }

  #choose(chosen) {
    this.#chosen = chosen;
    redraw();
    refresh();
  }

  async load(run) {
    const { attempt } = this.#choice(run);
    if (!attempt || (this.#texts?.seq === attempt.seq && this.#texts.isFinal)) return;
    const texts = await get(runPath(run.summary.project, run.summary.runId, "attempts", attempt.seq));
    const output = texts.output.replace(TERMINAL_ESCAPES, "");
    this.#texts = { ...texts, output, seq: attempt.seq, isFinal: attempt.status !== "running" };
  }

  view(run) {
    const choice = this.#choice(run);
    const passes = [...new Set(run.attempts.map((each) => each.iteration))];
    const passChip = (pass) =>
      chip(pass === choice.pass, () => this.#choose({ ...this.#chosen, pass }), pass ? `Pass ${pass}` : "Plan");
    const isPinned = run.summary.status === "running" && Object.keys(this.#chosen).length > 0;
    return h(
      "div.inspector",
      panel(
        "Graph",
        passes.length > 1 && chips("Passes", passes.map(passChip)),
        graph(run, choice.inPass, choice.node, (node) => this.#choose({ pass: choice.pass, node })),
        isPinned && h("button", { onclick: () => this.#choose({}) }, "Follow the run"),
      ),
      this.#node(run, choice),
    );
  }

  #node(run, { pass, node, tries, attempt }) {
    const step = run.steps.find((each) => each.id === node) ?? {};
    const agent = attempt?.agent ?? step.agent;
    // Someone who has begun to read a node keeps it when the next one starts.
    const pin = () => (this.#chosen = { ...this.#chosen, pass, node });
    const tryChip = ({ seq }, index) =>
      chip(seq === attempt.seq, () => this.#choose({ pass, node, seq }), `Call ${index + 1}`);
    return h(
      "section.panel",
      { "aria-label": "Node", onpointerdown: pin, onfocusin: pin, onwheel: pin },
      h("header.spread", h("h2", node), attempt && badge(attemptStatus(attempt))),
      h(
        "p.muted",
        dotted(sentence(step.role ?? ""), agent && `agent ${agent}`, ...(attempt ? facts(attempt, run.until) : [])),
      ),
      step.run && h("p", command(step.run)),
      tries.length > 1 && chips("Calls", tries.map(tryChip)),
      attempt
        ? h("div.stack", { key: attempt.seq }, verdict(attempt), this.#said(attempt))
        : h("p.muted", "It has not run in this pass."),
    );
  }

  #said({ seq, status }) {
    if (this.#texts?.seq !== seq) return h("p.loading", "Loading…");
    const { prompt, reply, output } = this.#texts;
    const silence = status === "running" ? "No output yet." : "No output.";
    return [
      output || reply ? scroller("pre.followed", "Output", output || reply) : h("p.muted", silence),
      output && !output.includes(reply.trim()) && fold("Reply", scroller("pre", "Reply", reply)),
      prompt && fold("Prompt", scroller("pre", "Prompt", prompt)),
    ];
  }
}

function facts(attempt, now) {
  const { inputTokens = 0, outputTokens = 0 } = attempt.usage;
  return [
    timeTaken(attempt, now),
    attempt.cached ? "reused at no cost" : attempt.agent && money(attempt.usage),
    inputTokens + outputTokens > 0 && `${short(inputTokens)} tokens in, ${short(outputTokens)} out`,
  ];
}

function verdict({ evidence, score, gaps, paths }) {
  return [
    evidence && h("blockquote", score !== null && h("strong", `Score ${score.toFixed(2)}. `), evidence),
    gaps.map((gap) => h("p.caution", `Gap: ${gap}`)),
    paths.length > 0 && h("p", h("span.muted", "Changed "), dotted(...paths.map(revealedPath))),
  ];
}
