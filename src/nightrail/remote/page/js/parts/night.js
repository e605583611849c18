// What a night shows that a run does not: its rounds.

import { h } from "../dom.js";
import { clock, duration, grouped, number, sentence } from "../format.js";
import { link } from "../route.js";
import { redraw } from "../stage.js";
import { dotted, pager, panel } from "./basics.js";
import { badge, roundStatus } from "./status.js";
import { timeline } from "./timeline.js";

const PAGE_SIZE = 50;
const MOST_BARS = 500;

export class Rounds {
  #offset = 0;

  view({ summary, rounds: closed, openRounds, until }) {
    const rounds = [...closed, ...openRounds]
      .map((round) => ({
        ...round,
        began: round.began ?? round.ts,
        ended: round.outcome ? round.ts : until,
        status: roundStatus(round, summary.status === "running"),
        href: link("runs", summary.project, round.runId),
      }))
      .sort((one, other) => other.round - one.round);
    if (!rounds.length) return panel("Timeline", h("p.muted", "No round has begun."));
    const drawn = rounds.slice(0, MOST_BARS);
    const page = rounds.slice(this.#offset, this.#offset + PAGE_SIZE);
    const tallies = [...grouped(rounds, (round) => round.status.label).values()];
    const paging = { offset: this.#offset, size: PAGE_SIZE, shown: page.length, total: rounds.length };
    return [
      panel(
        "Timeline",
        h(
          "p.legend",
          tallies.map((alike) =>
            badge({ ...alike[0].status, label: `${alike[0].status.label} × ${number(alike.length)}` }),
          ),
        ),
        timeline(drawn, drawn.at(-1).began, until),
        drawn.length < rounds.length && h("p.muted", `These are the latest ${MOST_BARS} rounds.`),
      ),
      panel(
        "Rounds",
        h("ul.rows", page.map(row)),
        pager({ ...paging, hasMore: this.#offset + PAGE_SIZE < rounds.length }, (offset) => {
          this.#offset = offset;
          redraw();
        }),
      ),
    ];
  }
}

function row({ round, item, title, href, status, reason, commit, worker, began, ended }) {
  return h(
    "li",
    { key: round },
    h(
      "a.row",
      { href },
      badge(status),
      h(
        "span.what",
        h("strong", title),
        h(
          "small",
          dotted(
            `Round ${round}`,
            item,
            worker && `on ${worker}`,
            commit && h("code", commit.slice(0, 10)),
            reason && sentence(reason),
          ),
        ),
      ),
      h("small.aside", dotted(clock(began), duration(ended - began))),
    ),
  );
}
