// A run's graph, from top to bottom: a row for each depth.

import { h } from "../dom.js";
import { duration, grouped, money } from "../format.js";
import { dotted, scroller } from "./basics.js";
import { icon } from "./icons.js";
import { status } from "./status.js";

const NODE_HEIGHT = 58;
const ROW_HEIGHT = 88;
const LEAST_NODE_WIDTH = 150;

export const attemptStatus = (attempt) =>
  status(attempt?.status ?? "waiting", attempt?.status === "void" ? "Not counted" : undefined);
export const timeTaken = (attempt, now) =>
  duration(attempt.status === "running" ? now - attempt.startedAt : attempt.durationMs);

/** Each step's depth and place across, and its inputs less those that another of them implies. */
function layOut(steps) {
  const placed = new Map();
  for (const step of steps) {
    const inputs = step.inputs.map((id) => placed.get(id));
    const implied = new Set(inputs.flatMap((input) => [...input.ancestors]));
    placed.set(step.id, {
      step,
      depth: Math.max(-1, ...inputs.map((input) => input.depth)) + 1,
      ancestors: new Set([...implied, ...inputs]),
      parents: inputs.filter((input) => !implied.has(input)),
    });
  }
  const rows = [...grouped([...placed.values()], (node) => node.depth).values()];
  for (const row of rows) {
    row.sort((one, other) => (one.parents[0]?.x ?? 0) - (other.parents[0]?.x ?? 0));
    row.forEach((node, index) =>
      Object.assign(node, { x: (100 * (index + 0.5)) / row.length, width: 100 / row.length }),
    );
  }
  return rows;
}

function edge(from, to) {
  const [top, bottom] = [from.depth * ROW_HEIGHT + NODE_HEIGHT, to.depth * ROW_HEIGHT];
  const middle = (top + bottom) / 2;
  return h("path", { d: `M${from.x} ${top}C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${bottom}` });
}

/** `attempts` are those of one pass. */
export function graph({ steps, until, summary }, attempts, chosen, onPick) {
  const rows = layOut(steps);
  const height = (rows.length - 1) * ROW_HEIGHT + NODE_HEIGHT;
  const node = ({ step, depth, x, width }) => {
    const attempt = attempts.findLast((each) => each.node === step.id);
    const { tone, label } = attempt || summary.status === "running" ? attemptStatus(attempt) : status("not run");
    const style = {
      left: `${x}%`,
      top: `${depth * ROW_HEIGHT}px`,
      width: `calc(${width}% - 8px)`,
      height: `${NODE_HEIGHT}px`,
    };
    const ran = attempt && (attempt.durationMs > 0 || attempt.status === "running");
    const cost = attempt && (attempt.usage.unpricedTokens ? "unpriced" : money(attempt.usage, ""));
    return h(
      "button.node",
      { key: step.id, class: tone, style, "aria-pressed": step.id === chosen, onclick: () => onPick(step.id) },
      icon(tone),
      h("span", h("strong", step.id), h("small", dotted(label, cost || (ran && timeTaken(attempt, until))))),
    );
  };
  const style = {
    height: `${height}px`,
    "min-width": `${Math.max(...rows.map((row) => row.length)) * LEAST_NODE_WIDTH}px`,
  };
  return scroller(
    "div.graph",
    "Nodes",
    h(
      "div",
      { style },
      h(
        "svg.edges",
        { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", "aria-hidden": true },
        rows.flat().map((to) => to.parents.map((from) => edge(from, to))),
      ),
      rows.flat().map(node),
    ),
  );
}
