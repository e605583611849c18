// Small pieces that several screens share.

import { h } from "../dom.js";
import { number } from "../format.js";

export const heading = (title, subtitle, ...tools) =>
  h("header.heading", h("div", h("h1", title), subtitle && h("p.muted", subtitle)), h("div.tools", tools));

export const panel = (title, ...content) => h("section.panel", { "aria-label": title }, h("h2", title), content);
export const empty = (title, ...more) => h("div.empty", h("h2", title), h("p.muted", more));
export const command = (text) => h("code.command", text);
export const dotted = (...parts) => parts.filter(Boolean).map((part, index) => [index > 0 && " · ", part]);
export const fold = (summary, ...content) => h("details.fold", h("summary", summary), content);
export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));
export const figure = (label, ...value) => h("div.figure", h("dt", label), h("dd", value));

/** A box that scrolls by itself, and so must take the focus. */
export const scroller = (selector, label, ...content) =>
  h(`${selector}.scroller`, { tabindex: 0, role: "group", "aria-label": label }, content);

/** Advice from the server, with its commands set apart. */
export function advice(lines) {
  const steps = lines.flatMap((line) => line.split("    "));
  return h(
    "ul.advice",
    steps.map((step) => {
      const [, words, text] = step.match(/^(.*?): ((?:nightrail|git) .*)$/) ?? [];
      return h("li", text ? [`${words}: `, command(text)] : step);
    }),
  );
}

/** `options` are pairs of value and label. */
export function select(props, options, chosen) {
  return h(
    "select",
    props,
    options.map(([value, label]) => h("option", { key: value, value, selected: value === chosen }, label)),
  );
}

export function projectSelect(projects, chosen, onPick, everyOne = true) {
  const isShared = (name) => projects.filter((each) => each.name === name).length > 1;
  const options = projects.map(({ id, name, path }) => [id, isShared(name) ? path : name]);
  const props = { "aria-label": "Project", onchange: (event) => onPick(event.target.value) };
  return select(props, everyOne ? [["", "All projects"], ...options] : options, chosen);
}

export const chip = (pressed, onclick, ...content) => h("button.chip", { "aria-pressed": pressed, onclick }, content);
export const chips = (label, ...content) => h("div.chips", { role: "group", "aria-label": label }, content);

/** A button at the end of its range is not `disabled`, which would lose it the focus. */
export function pager({ offset, size, shown, hasMore, total }, onTurn) {
  const turn = (label, step, able) =>
    h("button", { "aria-disabled": !able, onclick: () => able && onTurn(Math.max(0, offset + step)) }, label);
  const range = `${number(offset + 1)}–${number(offset + shown)}${total ? ` of ${number(total)}` : ""}`;
  return (
    (offset > 0 || hasMore) &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      turn("Previous", -size, offset > 0),
      h("span.muted", range),
      turn("Next", size, hasMore),
    )
  );
}
