// Line icons, on a 24-unit square.

import { h } from "../dom.js";

const RING = "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17z";
const PATHS = {
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  backlog: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  runs: "M3 12h4l3-7 4 14 3-7h4",
  spend: "M5 20v-7M12 20V4M19 20V9",
  device: "M8 3h8a2 2 0 0 1 2 2v14a2 2 0 0 1-2 2H8a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2zM11 17h2",
  good: "M5 12.5l4.5 4.5L19 7.5",
  red: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  abort: "M8.3 3h7.4L21 8.3v7.4L15.7 21H8.3L3 15.7V8.3zM12 7.5v5.5M12 16.4v.1",
  held: "M9 6v12M15 6v12",
  busy: "M12 3.5a8.5 8.5 0 1 1-8.5 8.5",
  plain: "M7 12h10",
  ready: RING,
};

export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 24 24", "aria-hidden": true, class: `icon-${name}` },
    h("path", { d: PATHS[name] }),
  );
}
