// One run, round or night.

import { get, runPath, send } from "../api.js";
import { h } from "../dom.js";
import { dollars, duration, moment, money, priced, sentence, short } from "../format.js";
import { Action } from "../parts/action.js";
import { advice, dotted, figure, fold, heading, panel, scroller } from "../parts/basics.js";
import { diff } from "../parts/diff.js";
import { Inspector } from "../parts/inspector.js";
import { Rounds } from "../parts/night.js";
import { revealedPath } from "../parts/reveal.js";
import { abortStatus, badge, runStatus, status } from "../parts/status.js";
import { link } from "../route.js";
import { projectName, redraw } from "../stage.js";
import { titleOf } from "./runs.js";

const FOLLOW_MS = 500; // output grows, and time passes, with no event

export function runScreen(project, runId) {
  const [inspector, rounds, stopping] = [new Inspector(), new Rounds(), new Action()];
  const changes = { version: null, busy: false, patches: null, error: null };
  let askedToStop = false;

  // A diff costs the server far more than the rest, so it is read only when the work has changed, and holds up nothing.
  async function loadChanges({ result }) {
    const version = `${result.tree} ${result.status} ${result.iterations}`;
    if (changes.busy || version === changes.version) return;
    changes.busy = true;
    try {
      Object.assign(changes, { patches: await get(runPath(project, runId, "diff")), version, error: null });
    } catch (error) {
      changes.error = error.message;
    }
    changes.busy = false;
    redraw();
  }

  function stopButton({ kind }) {
    const what = kind === "night" || kind === "round" ? "night" : "run";
    const stop = async () => {
      await send("POST", runPath(project, runId, "stop"));
      askedToStop = true;
    };
    return stopping.button(
      "button.danger",
      askedToStop ? "Stopping…" : `Stop the ${what}`,
      stop,
      `Stop this ${what}? Its work so far is kept.`,
    );
  }

  return {
    title: runId,
    pollMs: ({ summary }) => (summary.status === "running" || changes.busy) && FOLLOW_MS,

    async load() {
      const run = await get(runPath(project, runId));
      askedToStop &&= run.summary.status === "running";
      if (run.summary.kind !== "night") {
        loadChanges(run);
        await inspector.load(run);
      }
      return run;
    },

    view(run) {
      const { summary } = run;
      const night =
        summary.kind === "round" && h("a", { href: link("runs", project, runId.replace(/-r\d+$/, "")) }, "its night");
      return [
        heading(
          titleOf(summary),
          dotted(
            projectName(project),
            runId,
            summary.item,
            summary.worker && `on ${summary.worker}`,
            summary.kind !== "night" && moment(summary.startedAt),
            night,
          ),
          summary.status === "running" && stopButton(summary),
        ),
        stopping.problem,
        standing(run),
        summary.kind === "night" ? rounds.view(run) : [inspector.view(run), changesPanel(changes, runId)],
        run.alerts.length > 0 && panel("Alerts", h("ul.rows", run.alerts.map(alert))),
      ];
    },
  };
}

function standing({ summary, result, goal, wallSeconds, maxCostUsd, maxIterations, failures, next }) {
  const state = runStatus(summary);
  const isRunning = summary.status === "running";
  const isNight = summary.kind === "night";
  const [spent, unpriced] = [priced(summary), summary.unpricedTokens];
  const meter = h(
    "span.meter",
    { "aria-hidden": true },
    h("span", { style: { width: `${Math.min(100, (100 * spent) / maxCostUsd)}%` } }),
  );
  return h(
    "section.panel.standing",
    { "aria-label": "Status", class: state.tone },
    h("p.verdict", badge(state), !isRunning && h("span", sentence(result.reason))),
    result.paths?.length > 0 && h("p", dotted(...result.paths.map(revealedPath))),
    h(
      "dl.figures",
      figure(
        `Spent, of ${dollars(maxCostUsd)}`,
        money({ ...summary, unpricedTokens: 0 }, unpriced ? "Unknown" : "None reported"),
        spent > 0 && meter,
      ),
      unpriced > 0 && figure("Price unknown", `${short(unpriced)} tokens`),
      !isNight && figure("Passes", `${result.iterations} of ${maxIterations}`),
      figure("Time", duration(wallSeconds * 1000)),
    ),
    !isRunning && advice(next),
    goal.trim() !== summary.title && fold("The whole goal", scroller("pre", "Goal", goal)),
    failures
      .filter(({ source }) => source !== "abort")
      .map(({ source, text }) => fold(`What failed: ${source}`, scroller("pre", `Failure of ${source}`, text))),
  );
}

function changesPanel({ patches, error }, runId) {
  const withFiles = patches?.filter((patch) => patch.paths.length);
  return panel(
    "Changes",
    error && h("p.problem", sentence(error)),
    withFiles?.map((patch) => diff(patch, runId)),
    !error && !withFiles?.length && h("p.muted", patches ? "No file is changed." : "Loading…"),
  );
}

function alert({ seq, ts, code, severity, message, item }) {
  const state =
    code === "gate-abort"
      ? abortStatus()
      : status({ critical: "error", warning: "blocked" }[severity] ?? severity, sentence(severity));
  return h(
    "li.row",
    { key: seq },
    badge(state),
    h("span.what", sentence(message), h("small", dotted(item, code))),
    h("small.aside", moment(ts)),
  );
}
