// What the agents have cost.

import { get } from "../api.js";
import { h } from "../dom.js";
import { date, grouped, money, number, priced, short, sum, totalCost } from "../format.js";
import { dotted, empty, figure, fold, heading, panel, projectSelect, select } from "../parts/basics.js";
import { dayOf, series, spendChart } from "../parts/spend-chart.js";
import { refresh, world } from "../stage.js";

const PERIODS = [7, 30, 90].map((days) => [days, `Last ${days} days`]);

export function spendScreen() {
  let query = { project: "", days: 30 };

  function ask(change) {
    query = { ...query, ...change };
    refresh();
  }

  return {
    title: "Spend",

    async load() {
      const { days } = query;
      return { days, rows: await get("/spend", query) };
    },

    view: ({ rows, days }) => [
      heading(
        "Spend",
        "By the day on which each run began",
        select(
          { "aria-label": "Period", onchange: (event) => ask({ days: Number(event.target.value) }) },
          PERIODS,
          query.days,
        ),
        projectSelect(world.projects, query.project, (project) => ask({ project })),
      ),
      rows.length ? report(rows, days) : empty("No agent was called in this period"),
    ],
  };
}

function report(rows, days) {
  const [total, byDay] = [totalCost(rows), grouped(rows, (row) => row.day)];
  const byAgent = [...grouped(rows, (row) => JSON.stringify([row.agent, row.adapter, row.model])).values()];
  byAgent.sort((one, other) => sum(other, priced) - sum(one, priced));
  const agents = [...new Set(byAgent.map(([row]) => row.agent))];
  const name = (agent) => [h("span.swatch", { class: series(agents.indexOf(agent)) }), agent];
  return [
    panel(
      "Over time",
      h(
        "dl.figures",
        figure("Reported", money({ costUsd: total.costUsd }, "None")),
        total.estimatedCostUsd > 0 &&
          figure("Estimated from tokens", money({ estimatedCostUsd: total.estimatedCostUsd })),
        total.unpricedTokens > 0 && figure("Price unknown", `${short(total.unpricedTokens)} tokens`),
      ),
      spendChart(byDay, agents, days),
      h(
        "p.legend.muted",
        agents.map((agent) => h("span", name(agent))),
        total.estimatedCostUsd > 0 && h("span", h("span.swatch.estimated"), "estimated"),
        total.unpricedTokens > 0 && h("span", h("strong", "? "), "tokens of unknown price"),
      ),
    ),
    panel(
      "By agent",
      table(
        "Agent",
        byAgent.map((own) => [[name(own[0].agent), h("small", dotted(own[0].adapter, own[0].model))], own]),
      ),
      fold(
        "By day",
        table(
          "Day",
          rows.toReversed().map((row) => [[date(dayOf(row.day)), h("small", row.agent)], [row]]),
        ),
      ),
    ),
  ];
}

function table(subject, groups) {
  const row = ([label, rows]) => {
    const cost = totalCost(rows);
    return h(
      "tr",
      h("th", { scope: "row" }, label),
      h("td", number(cost.calls)),
      h("td", short(cost.inputTokens + cost.outputTokens)),
      h("td", money(cost)),
    );
  };
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        [subject, "Calls", "Tokens", "Cost"].map((title) => h("th", { scope: "col" }, title)),
      ),
    ),
    h("tbody", groups.map(row)),
  );
}
