// The runs and nights of every project.

import { get } from "../api.js";
import { h } from "../dom.js";
import { ago, duration, moment, money, sentence } from "../format.js";
import { chip, command, dotted, empty, heading, pager, projectSelect } from "../parts/basics.js";
import { badge, runStatus } from "../parts/status.js";
import { link } from "../route.js";
import { projectName, redraw, refresh, world } from "../stage.js";

const PAGE_SIZE = 50;

export const titleOf = (run) =>
  run.kind === "night" ? `Night of ${moment(run.startedAt)}` : run.title || sentence(run.kind);

export function runsScreen(project = "") {
  let query = { project, rounds: false, offset: 0 };

  function ask(change) {
    query = { ...query, offset: 0, ...change };
    redraw();
    refresh();
  }

  return {
    title: "Runs",

    async load() {
      const { offset } = query;
      return { offset, runs: await get("/runs", { ...query, limit: PAGE_SIZE + 1 }) };
    },

    view({ runs, offset }) {
      const page = runs.slice(0, PAGE_SIZE);
      return [
        heading(
          "Runs",
          "The most recently active first",
          chip(query.rounds, () => ask({ rounds: !query.rounds }), "Show rounds"),
          projectSelect(world.projects, query.project, (id) => ask({ project: id })),
        ),
        page.length
          ? h("section.panel", { "aria-label": "Runs" }, h("ul.rows", page.map(row)))
          : empty("No runs yet", "Start one: ", command("nightrail run")),
        pager({ offset, size: PAGE_SIZE, shown: page.length, hasMore: runs.length > PAGE_SIZE }, (turned) =>
          ask({ offset: turned }),
        ),
      ];
    },
  };
}

function row(run) {
  const why = !["running", "verified"].includes(run.status) && sentence(run.reason);
  return h(
    "li",
    { key: run.project + run.runId },
    h(
      "a.row",
      { href: link("runs", run.project, run.runId) },
      badge(runStatus(run)),
      h("span.what", h("strong", titleOf(run)), h("small.clipped", dotted(projectName(run.project), run.runId, why))),
      h(
        "small.aside",
        dotted(money(run, ""), run.status !== "running" && duration(run.wallSeconds * 1000), ago(run.startedAt)),
      ),
    ),
  );
}
