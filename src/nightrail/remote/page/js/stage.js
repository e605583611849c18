// Keeps the present screen read and drawn.
//
// A screen has a `title`, a `view(data)`, and unless it is the sign-in, a `load(shared)`. It may have a `section` of
// the navigation, `pollMs(data)` for what changes with no event, and `shown()`, for when it first has its data.

import { get } from "./api.js";
import { render } from "./dom.js";
import { paced } from "./pacer.js";
import { frame } from "./parts/frame.js";
import { missedItsMark, steadily } from "./steady.js";
import { Stream } from "./stream.js";

const SLOW_POLL_MS = 20_000; // ages go stale, and a connection can die in silence
const TOAST_MS = 6000;

/** What every screen may read. */
export const world = { projects: [], waiting: [], connection: "connecting", toast: null };
export const hooks = { onSignedOut() {} };
export const projectName = (id) => world.projects.find((each) => each.id === id)?.name ?? id;

let scene = null;
let scenes = 0;
let poll = 0;
let toastTimer = 0;

const stream = new Stream({
  onChange: () => connection("live"),
  onLost: () => connection("lost"),
});

// A read after a loss is also what finds that this device was revoked.
function connection(state) {
  if (world.connection !== state) {
    world.connection = state;
    redraw();
  }
  refresh();
}

export function show(screen) {
  const own = { screen, key: ++scenes, data: null, error: null, refresh: paced(() => read(own)) };
  scene = own;
  stream.want(Boolean(screen.load));
  if (!screen.load) Object.assign(world, { projects: [], waiting: [], connection: "connecting" });
  redraw();
  scrollTo(0, 0);
  if (scenes > 1) document.querySelector("main").focus({ preventScroll: true });
  if (screen.load) refresh();
  else screen.shown?.();
}

export const refresh = () => scene.refresh();

async function read(own) {
  if (own !== scene || !own.screen.load) return;
  const isFirst = !own.data;
  const shared = Promise.all([get("/projects"), get("/inbox")]).then(([projects, waiting]) =>
    own === scene ? Object.assign(world, { projects, waiting }) : world,
  );
  try {
    [own.data] = await Promise.all([own.screen.load(shared), shared]);
    own.error = null;
  } catch (error) {
    if (error.status === undefined) throw error;
    own.error = error;
  }
  if (own !== scene) return;
  if (own.error?.status === 401) return hooks.onSignedOut();
  redraw();
  if (isFirst && own.data) own.screen.shown?.();
  clearTimeout(poll);
  poll = setTimeout(() => document.hidden || refresh(), (own.data && own.screen.pollMs?.(own.data)) || SLOW_POLL_MS);
}

export function redraw() {
  steadily(() => render(document.getElementById("app"), [frame(scene, world)]));
  document.title = `${world.waiting.length ? `(${world.waiting.length}) ` : ""}${scene.screen.title} · nightrail`;
}

export function toast(content) {
  world.toast = content;
  clearTimeout(toastTimer);
  if (content) toastTimer = setTimeout(() => toast(null), TOAST_MS);
  redraw();
}

addEventListener(
  "click",
  (event) => {
    if (!missedItsMark(event)) return;
    event.preventDefault();
    event.stopPropagation();
    toast("The list moved as you tapped, so nothing was decided.");
  },
  { capture: true },
);
