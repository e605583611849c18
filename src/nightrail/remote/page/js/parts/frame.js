// What surrounds every screen: the navigation, and the state of the connection.

import { h } from "../dom.js";
import { sentence, short } from "../format.js";
import { link } from "../route.js";
import { empty } from "./basics.js";
import { icon } from "./icons.js";

const SECTIONS = { inbox: "Inbox", backlog: "Backlog", runs: "Runs", spend: "Spend", device: "Device" };
const CONNECTION = { connecting: "Connecting", live: "Live", lost: "Offline" };

export function frame({ screen, key, data, error }, world) {
  const signedIn = Boolean(screen.load);
  const isLost = world.connection === "lost" || error?.status === 0;
  const trouble = isLost ? "Connection lost. Trying again…" : data && error && `Not up to date: ${error.message}`;
  const loading = signedIn && !data;
  return h(
    "div.frame",
    { class: !signedIn && "signed-out" },
    signedIn && h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to content"),
    signedIn &&
      h(
        "header.bar",
        h("span.brand", h("img", { src: "/page/icon.svg", alt: "" }), "nightrail"),
        h(
          "nav",
          { "aria-label": "Screens" },
          Object.keys(SECTIONS).map((name) => tab(name, screen, world)),
        ),
        h(
          "span.connection",
          { class: isLost ? "lost" : world.connection },
          CONNECTION[isLost ? "lost" : world.connection],
        ),
      ),
    h(
      "main",
      { key, tabindex: -1, "aria-busy": loading && !error },
      !loading && screen.view(data),
      loading && (error ? empty("This cannot be shown", sentence(error.message)) : h("p.loading", "Loading…")),
    ),
    h(
      "div.toasts",
      { role: "status" },
      trouble && h("p.toast.trouble", trouble),
      world.toast && h("p.toast", world.toast),
    ),
  );
}

function tab(name, screen, { waiting }) {
  const tally =
    name === "inbox" && waiting.length > 0 && h("span.tally", short(waiting.length), h("span.unseen", " waiting"));
  return h(
    "a",
    { href: link(name), "aria-current": name === screen.section && "page" },
    icon(name),
    SECTIONS[name],
    tally,
  );
}
