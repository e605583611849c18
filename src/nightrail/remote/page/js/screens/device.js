// This device's pushes, and the other devices.

import { get, pathOf, send } from "../api.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { Action } from "../parts/action.js";
import { command, dotted, field, heading, panel } from "../parts/basics.js";
import { toast } from "../stage.js";

const OPTIONS = {
  onAlert: ["Alerts", "Aborts and other faults. They alone pass quiet hours."],
  onRoundDiscarded: ["Each discarded round", "Otherwise they are counted in the report."],
  onReport: ["The periodic report", "How a night stands, every half hour."],
};
const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

async function save({ push, from, to, timezone, ...checked }) {
  if (Boolean(from) !== Boolean(to)) throw new Error("Quiet hours need both a start and an end.");
  const options = Object.fromEntries(Object.keys(OPTIONS).map((name) => [name, name in checked]));
  await send("PATCH", "/devices/me", {
    push,
    notify: { ...options, timezone, quietHours: from ? `${from}-${to}` : null },
  });
}

async function submit({ test, ...values }) {
  await save(values);
  if (test) await send("POST", "/devices/me/test");
  toast(test ? "Saved. A test push is on its way." : "Saved.");
}

function pushForm(action, { push, notify }, trouble) {
  const [from, to] = notify.quietHours?.split("-").map((time) => time.trim().padStart(5, "0")) ?? [];
  const plain = { autocomplete: "off", autocapitalize: "none", spellcheck: "false" };
  const option = ([name, [label, hint]]) =>
    h(
      "label.option",
      h("input", { type: "checkbox", name, checked: notify[name] }),
      h("span.what", label, h("small", hint)),
    );
  return action.form(
    "form.stack",
    submit,
    field(
      "Push URL",
      h("input", {
        ...plain,
        name: "push",
        inputmode: "url",
        value: push,
        placeholder: "https://ntfy.example.com/TOPIC",
      }),
      "An ntfy topic that this device subscribes to. Leave it empty for no pushes.",
    ),
    trouble && h("p.problem", { role: "alert" }, `Pushes are not getting through: ${trouble}`),
    h("fieldset", h("legend", "Besides requests, questions and endings, push"), Object.entries(OPTIONS).map(option)),
    h(
      "div.quiet",
      field("Quiet from", h("input", { type: "time", name: "from", value: from })),
      field("Quiet until", h("input", { type: "time", name: "to", value: to })),
      // Hours that were set with no zone are in the machine's, and must stay so.
      field(
        "Time zone",
        h("input", {
          ...plain,
          name: "timezone",
          value: notify.timezone ?? (from ? "" : OWN_ZONE),
          placeholder: "The machine's",
        }),
      ),
    ),
    h("div.choices", h("button.primary", "Save"), h("button", { name: "test", value: "yes" }, "Send a test push")),
    action.problem,
  );
}

export function deviceScreen() {
  const [saving, revoking] = [new Action(), new Action()];
  const revoke = (label, name, question) =>
    revoking.button("button.danger", label, () => send("DELETE", pathOf("devices", name)), question);
  const other = ({ deviceId, pairedAt, pushes, trouble }) =>
    h(
      "li.spread",
      { key: deviceId },
      h(
        "span.what",
        h("strong", deviceId),
        h(
          "small",
          dotted(
            `Paired ${moment(pairedAt)}`,
            trouble ? `pushes fail: ${trouble}` : pushes ? "gets pushes" : "no pushes",
          ),
        ),
      ),
      revoke(["Revoke", h("span.unseen", ` ${deviceId}`)], deviceId, `Sign ${deviceId} out? It will need a new code.`),
    );
  return {
    title: "This device",

    async load() {
      const [me, devices] = await Promise.all([get("/devices/me"), get("/devices")]);
      return { me, devices };
    },

    view: ({ me, devices }) =>
      h(
        "div.narrow",
        heading(
          "This device",
          `Its decisions are signed human:${me.deviceId}`,
          revoke("Sign out", "me", "Sign out? You will need a new code."),
        ),
        panel("Pushes", pushForm(saving, me, devices.find((each) => each.deviceId === me.deviceId)?.trouble)),
        panel(
          "Other devices",
          h("ul.stack", devices.filter((each) => each.deviceId !== me.deviceId).map(other)),
          h("p.muted", "Pair another: ", command("nightrail pair --name NAME")),
          revoking.problem,
        ),
      ),
  };
}
