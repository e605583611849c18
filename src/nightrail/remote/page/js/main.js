// From the address to a screen.

import { h } from "./dom.js";
import { empty } from "./parts/basics.js";
import { currentRoute, link } from "./route.js";
import { backlogScreen } from "./screens/backlog.js";
import { deviceScreen } from "./screens/device.js";
import { inboxScreen } from "./screens/inbox.js";
import { runScreen } from "./screens/run.js";
import { runsScreen } from "./screens/runs.js";
import { signInScreen } from "./screens/sign-in.js";
import { spendScreen } from "./screens/spend.js";
import { hooks, show } from "./stage.js";

const SCREENS = new Map([
  ["inbox", inboxScreen],
  ["backlog", backlogScreen],
  ["runs", (project, run) => (run ? runScreen(project, run) : runsScreen(project))],
  ["spend", spendScreen],
  ["device", deviceScreen],
]);

const unknownScreen = () => ({
  title: "Not found",
  load: async () => ({}),
  view: () => empty("There is no such screen", h("a", { href: link("inbox") }, "Go to the inbox")),
});

function follow() {
  const [name = "inbox", ...rest] = currentRoute();
  if (name === "pair") {
    const [code, ...next] = rest;
    history.replaceState(null, "", link(...next));
    show(signInScreen(follow, code));
  } else {
    show({ section: name, ...(SCREENS.get(name) ?? unknownScreen)(...rest) });
  }
}

hooks.onSignedOut = () => show(signInScreen(follow));
addEventListener("hashchange", follow);
follow();
