// Trading a code for the cookie.

import { get, send } from "../api.js";
import { h } from "../dom.js";
import { Action } from "../parts/action.js";
import { command, field } from "../parts/basics.js";

/** With a code from a link, it is tried at once. */
export function signInScreen(goOn, linkedCode) {
  const action = new Action();
  const pair = async ({ code }) => {
    try {
      await send("POST", "/devices", { code });
    } catch (refusal) {
      // An old link is no reason to stop a device that is signed in.
      if (!linkedCode || !(await get("/devices/me").catch(() => null))) throw refusal;
    }
    goOn();
  };
  const props = {
    name: "code",
    required: true,
    autocomplete: "off",
    autocapitalize: "characters",
    spellcheck: "false",
  };
  return {
    title: "Sign in",
    shown: () => (linkedCode ? action.run(() => pair({ code: linkedCode })) : document.querySelector("input").focus()),
    view: () =>
      action.form(
        "form.panel.sign-in",
        pair,
        h("img", { src: "/page/icon.svg", alt: "" }),
        h("h1", "Sign in to nightrail"),
        h("p.muted", "Get a code on the machine where it runs:"),
        h("p", command("nightrail pair --name NAME")),
        field("Code", h("input", { ...props, placeholder: "XXXX-XXXX-XXXX" })),
        h("button.primary", action.busy ? "Signing in…" : "Sign in"),
        action.problem,
      ),
  };
}
