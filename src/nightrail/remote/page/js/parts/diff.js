// A patch, file by file.

import { h } from "../dom.js";
import { count, number } from "../format.js";
import { redraw } from "../stage.js";
import { command, scroller } from "./basics.js";
import { revealedCode, revealedPath } from "./reveal.js";

const LINES_AT_A_TIME = 600;
const MOST_OPEN_LINES = 150;
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };
const views = new WeakMap(); // a long patch is described once, not at every refresh

export function diff(patch, runId, limit) {
  if (limit || !views.has(patch)) views.set(patch, describe(patch, runId, limit ?? LINES_AT_A_TIME));
  return views.get(patch);
}

function describe(patch, runId, limit) {
  const lines = patch.patch.split("\n").slice(0, -1);
  const files = filesOf(lines, limit);
  const isCut = patch.truncated || lines.length > limit;
  const showMore = () => {
    diff(patch, runId, 2 * limit);
    redraw();
  };
  return h(
    "div.diff",
    patch.note && h("p.muted", patch.note),
    patch.flags.length > 0 &&
      h(
        "div.caution",
        h("strong", "This text may be aimed at a reviewer:"),
        h(
          "ul",
          patch.flags.map((flag) => h("li", h("code", flag))),
        ),
      ),
    patch.paths.length === 0 && h("p.muted", "No file is changed."),
    isCut &&
      h(
        "div.caution",
        h("strong", `Not all is shown of the ${count(patch.paths.length, "changed file")}:`),
        scroller(
          "div.paths",
          "Every changed file",
          patch.paths.map((path) => h("div", revealedPath(path))),
        ),
      ),
    files.map(file),
    lines.length > limit &&
      h("button", { onclick: showMore }, `Show more (${count(lines.length - limit, "line")} left)`),
    patch.truncated &&
      h(
        "p.caution",
        `This diff of ${count(patch.paths.length, "file")} is cut short. Read it all: `,
        command(`nightrail diff ${runId}`),
      ),
  );
}

function filesOf(lines, limit) {
  const files = [];
  for (const [index, line] of lines.entries()) {
    if (line.startsWith("diff --git ")) {
      if (index >= limit) break;
      files.push({ name: nameIn(line), lines: [], added: 0, removed: 0, inHunks: false });
      continue;
    }
    const last = files.at(-1);
    last.inHunks ||= line.startsWith("@@");
    last.isBinary ||= line.startsWith("Binary files ");
    const kind = last.inHunks ? KINDS[line[0]] : "hunk";
    if (kind === "added" || kind === "removed") last[kind] += 1;
    if (index < limit && (last.inHunks || !/^(index|---|\+\+\+|new file mode 100644)/.test(line)))
      last.lines.push([kind, line]);
  }
  // A "binary" file that is mostly text comes a second time, as text.
  const shownAsText = new Set(files.filter((each) => each.inHunks).map((each) => each.name));
  return files.filter((each) => !(each.isBinary && shownAsText.has(each.name)));
}

function nameIn(header) {
  const both = header.slice("diff --git ".length);
  return both.match(/^"?a\/(.*?)"? "?b\/\1"?$/s)?.[1] ?? both;
}

function file({ name, lines, added, removed, isBinary }) {
  return h(
    "details.file",
    { open: lines.length <= MOST_OPEN_LINES },
    h("summary", revealedPath(name), h("span.tallies", h("ins", `+${number(added)}`), h("del", `−${number(removed)}`))),
    isBinary && h("p.caution", "This file is binary, so what changed in it cannot be shown."),
    scroller(
      "div.lines",
      `Changes to ${name}`,
      lines.map(([kind, line]) => h("div", { class: kind }, revealedCode(line))),
    ),
  );
}
