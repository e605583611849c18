// One project's items and settings.

import { get, pathOf } from "../api.js";
import { h } from "../dom.js";
import { count, grouped, number, sentence } from "../format.js";
import { chip, chips, command, dotted, empty, heading, pager, projectSelect, scroller } from "../parts/basics.js";
import { exemptionLine, settingsPanel } from "../parts/settings.js";
import { abortStatus, badge, isAbort, status } from "../parts/status.js";
import { link } from "../route.js";
import { redraw, refresh, world } from "../stage.js";

const PAGE_SIZE = 50;
const STATES = ["running", "blocked", "failed", "ready", "done"];

export function backlogScreen(project) {
  let filter = { state: null, words: "", offset: 0 };

  function narrow(change) {
    filter = { ...filter, offset: 0, ...change };
    redraw();
  }

  function pick(id) {
    project = id;
    history.replaceState(null, "", link("backlog", id));
    narrow({});
    refresh();
  }

  function list({ id }, items, exemptions) {
    const byState = grouped(items, (item) => item.state);
    const words = filter.words.trim().toLowerCase();
    const fitting = (filter.state ? [filter.state] : STATES)
      .flatMap((state) => byState.get(state) ?? [])
      .filter((item) => !words || `${item.id} ${item.title}`.toLowerCase().includes(words));
    const offset = filter.offset < fitting.length ? filter.offset : 0;
    const page = fitting.slice(offset, offset + PAGE_SIZE);
    const stateChip = (state, label, amount) =>
      chip(filter.state === state, () => narrow({ state }), label, h("small", number(amount)));
    const paging = {
      offset,
      size: PAGE_SIZE,
      shown: page.length,
      total: fitting.length,
      hasMore: offset + PAGE_SIZE < fitting.length,
    };
    return h(
      "section.panel",
      { "aria-label": "Items" },
      chips(
        "States",
        stateChip(null, "All", items.length),
        STATES.map((state) => stateChip(state, sentence(state), byState.get(state)?.length ?? 0)),
      ),
      h("input", {
        type: "search",
        placeholder: "Search titles and ids",
        "aria-label": "Search items",
        oninput: (event) => narrow({ words: event.target.value }),
      }),
      h(
        "ul.rows",
        page.map((item) => row(id, item, exemptions.get(item.id) ?? [])),
      ),
      !page.length && h("p.muted", "No item fits."),
      pager(paging, (turned) => narrow({ offset: turned })),
    );
  }

  return {
    title: "Backlog",

    async load(shared) {
      project ??= (await shared).projects[0]?.id;
      if (!project) return {};
      const query = { project };
      const [detail, items, exemptions] = await Promise.all([
        get(pathOf("projects", project)),
        get("/items", query),
        get("/exemptions", query),
      ]);
      return { detail, items, exemptions: grouped(exemptions, (each) => each.item) };
    },

    view({ detail, items, exemptions }) {
      const noItems = empty("No items yet", "Add one: ", command("nightrail add TEXT"));
      return [
        heading("Backlog", detail?.path, detail && projectSelect(world.projects, project, pick, false)),
        detail
          ? h("div.with-aside", items.length ? list(detail, items, exemptions) : noItems, settingsPanel(detail))
          : noItems,
      ];
    },
  };
}

function row(project, { id, title, state, attempts, lastFailure, commit, priority, waitsFor }, exemptions) {
  const failure = state !== "done" && lastFailure;
  return h(
    "li",
    { key: id },
    h(
      "details.item",
      h(
        "summary.row",
        badge(status(state)),
        h(
          "span.what",
          h("strong", title),
          h(
            "small",
            dotted(
              id,
              commit && h("code", commit.slice(0, 10)),
              attempts > 0 && count(attempts, "failed attempt"),
              waitsFor.length > 0 && `after ${waitsFor.join(", ")}`,
              exemptions.length > 0 && count(exemptions.length, "exemption"),
            ),
          ),
          failure && h("small.clipped", isAbort(failure) && [badge(abortStatus()), " "], failure.split("\n")[0]),
        ),
      ),
      h(
        "div.stack",
        h("p.muted", `Priority ${priority}`),
        lastFailure && [h("h3", "Last failure"), scroller("pre", "Last failure", lastFailure)],
        exemptions.length > 0 && [h("h3", "Exemptions"), h("ul.stack", exemptions.map(exemptionLine))],
        ["blocked", "failed"].includes(state) &&
          h("a.more", { href: link("inbox", project, id) }, "Decide in the inbox"),
      ),
    ),
  );
}
