// A project's settings and exemptions, to read.

import { h } from "../dom.js";
import { moment } from "../format.js";
import { dotted, fold, panel } from "./basics.js";
import { revealedPath } from "./reveal.js";
import { badge, status } from "./status.js";

const FIRST = ["rails.exemptions", "rails.forbidden_paths", "protect", "rails.max_iterations", "rails.max_cost_usd"];

function flattened(value, name = "") {
  const isList = Array.isArray(value) && value.every((each) => typeof each !== "object");
  if (isList || value === null || typeof value !== "object")
    return [[name, String(isList ? value.join(", ") : (value ?? ""))]];
  return Object.entries(value).flatMap(([key, inner]) => flattened(inner, name ? `${name}.${key}` : key));
}

const table = (rows) =>
  h(
    "dl.settings",
    rows.map(([name, value]) => h("div", h("dt", name), h("dd", value || "none"))),
  );

export function settingsPanel({ settings, error }) {
  const rows = settings ? flattened(settings) : [];
  const isFirst = ([name]) => FIRST.includes(name) || name.startsWith("backlog.");
  return panel(
    "Settings",
    h("p.muted", "They can be changed only in the project's config file."),
    error
      ? h("p.problem", error)
      : [table(rows.filter(isFirst)), fold("The rest", table(rows.filter((row) => row[1] && !isFirst(row))))],
  );
}

export function exemptionLine({ path, decision, actor, expiresAt, usedInRound, reason }) {
  const expiry = Date.parse(expiresAt);
  const isOpen = usedInRound === null && expiry > Date.now();
  const word = decision !== "granted" || isOpen ? decision : usedInRound === null ? "expired" : "used";
  return h(
    "li.exemption",
    badge(status(word)),
    h(
      "span.what",
      revealedPath(path),
      h(
        "small",
        dotted(
          decision !== "requested" && `by ${actor}`,
          isOpen && `until ${moment(expiry)}`,
          usedInRound !== null && `in round ${usedInRound}`,
          reason,
        ),
      ),
    ),
  );
}
