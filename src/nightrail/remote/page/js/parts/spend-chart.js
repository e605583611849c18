// Dollars by day, stacked by agent.

import { h } from "../dom.js";
import { date, dollars, money, priced, sum, totalCost } from "../format.js";

const COLOURS = 6;
export const series = (index) => `series-${index % COLOURS}`;
export const dayOf = (text) => new Date(`${text}T12:00`);

function lastDays(amount, latest) {
  const end = Math.max(Date.now(), latest);
  return Array.from({ length: amount + 1 }, (_, index) => {
    const day = new Date(end);
    day.setDate(day.getDate() - amount + index);
    return day;
  });
}

function roundedUp(amount) {
  const unit = 10 ** Math.floor(Math.log10(amount));
  return unit * [1, 1.5, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= amount);
}

/** `byDay` maps a day to its rows, the earliest first. `agents` gives the order of the colours. */
export function spendChart(byDay, agents, amountOfDays) {
  const rowsOn = new Map([...byDay].map(([day, rows]) => [dayOf(day).toDateString(), rows]));
  const days = lastDays(amountOfDays, dayOf([...byDay.keys()].at(-1)));
  const most = Math.max(...[...byDay.values()].map((rows) => sum(rows, priced)));
  const top = most && roundedUp(most);
  const piece = (row, amount, kind) =>
    amount > 0 &&
    h("div", { class: `${series(agents.indexOf(row.agent))} ${kind}`, style: { height: `${(100 * amount) / top}%` } });
  const inLegendOrder = (one, other) => agents.indexOf(one.agent) - agents.indexOf(other.agent);
  const column = (day) => {
    const rows = rowsOn.get(day.toDateString()) ?? [];
    return h(
      "div.column",
      { title: `${date(day)}: ${money(totalCost(rows), "nothing")}` },
      rows
        .toSorted(inLegendOrder)
        .map((row) => [piece(row, row.costUsd, ""), piece(row, row.estimatedCostUsd, "estimated")]),
      rows.some((row) => row.unpricedTokens) && h("span.unpriced", "?"),
    );
  };
  return h(
    "div.chart",
    { role: "img", "aria-label": "Spend by day and agent. The tables below have its figures." },
    h("div.scale", top > 0 && [h("span", dollars(top)), h("span", dollars(top / 2)), h("span", "0")]),
    h("div.columns", days.map(column)),
    h(
      "div.axis",
      [days[0], days[days.length >> 1], days.at(-1)].map((day) => h("span", date(day))),
    ),
  );
}
