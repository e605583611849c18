// A night's rounds over time, with a lane for each worker.

import { h } from "../dom.js";
import { clock, clockWithSeconds, duration, grouped } from "../format.js";
import { scroller } from "./basics.js";
import { icon } from "./icons.js";

const PIXELS_A_ROUND = 72;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** The bars stay out of the tab order, as the list of rounds has the same links. */
export function timeline(rounds, start, end) {
  const span = Math.max(1, end - start);
  const percent = (ms) => `${(100 * ms) / span}%`;
  const lanes = [...grouped(rounds, (round) => round.slot)].sort(([one], [other]) => one - other);
  const bar = ({ round, item, href, began, ended, status }) => {
    const title = `Round ${round}, ${item}: ${status.label}, ${duration(ended - began)}`;
    const style = { left: percent(began - start), width: percent(ended - began) };
    return h(
      "a.span",
      { key: round, href, title, style, class: status.tone, tabindex: -1, "aria-label": title },
      icon(status.tone),
      h("span", item),
    );
  };
  const time = span < 600_000 ? clockWithSeconds : clock;
  const style = { "min-width": `${Math.max(...lanes.map(([, own]) => own.length)) * PIXELS_A_ROUND}px` };
  return scroller(
    "div.timeline",
    "Rounds by worker",
    h(
      "div",
      { style },
      lanes.map(([slot, own]) =>
        h("div.lane", { key: slot }, h("span.lane-name", `Worker ${slot + 1}`), h("div.track", own.map(bar))),
      ),
      h(
        "div.axis",
        TICKS.map((part) => h("span", time(start + part * span))),
      ),
    ),
  );
}
