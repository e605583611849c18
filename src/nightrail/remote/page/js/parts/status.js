// How each state is shown. Every tone has a shape of its own, so that colour is never the only sign.

import { h } from "../dom.js";
import { sentence } from "../format.js";
import { icon } from "./icons.js";

const TONES = {
  good: ["verified", "done", "pass", "landed", "granted"],
  red: ["halted", "failed", "fail", "error", "red", "denied", "refused"],
  abort: ["aborted"],
  held: ["blocked", "parked", "interrupted", "requested"],
  busy: ["running"],
  ready: ["ready", "waiting"],
};

export function status(word, label = sentence(word)) {
  return { label, tone: Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "plain" };
}

export const abortStatus = (code) => status("aborted", code ? `Abort ${code}` : "Abort");

export const isAbort = (failure) => failure.startsWith("gate abort:");

export function runStatus(run) {
  if (run.status === "aborted") return abortStatus(run.abortCode);
  if (run.cause === "signal") return status("stopped");
  if (run.cause === "backlog") return status("ended");
  return status(run.status, run.kind === "night" && run.status === "verified" ? "All done" : undefined);
}

export function roundStatus(round, nightIsRunning) {
  if (!round.outcome) return status(nightIsRunning ? "running" : "interrupted");
  if (round.abortCode) return abortStatus(round.abortCode);
  if (round.outcome === "committed") return status("landed");
  if (round.outcome === "blocked") return status("blocked");
  return status(round.kept ? "kept" : round.reason?.startsWith("gate red") ? "red" : "discarded");
}

export const badge = ({ tone, label }) => h("span.badge", { class: tone }, icon(tone), label);
