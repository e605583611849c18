// A patch, file by file.

import { h } from "../dom.js";
import { count, number } from "../format.js";
import { redraw } from "../stage.js";
import { command, scroller } from "./basics.js";
import { revealedCode, revealedPath } from "./reveal.js";

const LINES_AT_A_TIME = 600;
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };
const views = new WeakMap(); // a long patch is described once, not at every refresh

export function diff(patch, runId, limit) {
  if (limit || !views.has(patch)) views.set(patch, describe(patch, runId, limit ?? LINES_AT_A_TIME));
  return views.get(patch);
}

function describe(patch, runId, limit) {
  const lines = patch.patch.split("\n").slice(0, -1);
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
    filesOf(lines, limit).map(file),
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
    const kind = last.inHunks ? KINDS[line[0]] : "hunk";
    if (kind === "added" || kind === "removed") last[kind] += 1;
    if (index < limit && (last.inHunks || !/^(index|---|\+\+\+|new file mode 100644)/.test(line)))
      last.lines.push([kind, line]);
  }
  return files;
}

function nameIn(header) {
  const both = header.slice("diff --git ".length);
  return both.match(/^"?a\/(.*?)"? "?b\/\1"?$/s)?.[1] ?? both;
}

function file({ name, lines, added, removed }) {
  return h(
    "details.file",
    { open: true },
    h("summary", revealedPath(name), h("span.tallies", h("ins", `+${number(added)}`), h("del", `−${number(removed)}`))),
    scroller(
      "div.lines",
      `Changes to ${name}`,
      lines.map(([kind, line]) => h("div", { class: kind }, revealedCode(line))),
    ),
  );
}
