// Numbers and times, as text.

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const formatter = (options) => new Intl.DateTimeFormat(undefined, options).format;
export const clock = formatter({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
export const clockWithSeconds = formatter({ hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
export const date = formatter({ month: "short", day: "numeric" });
export const moment = (time) => `${date(time)}, ${clock(time)}`;

export const number = new Intl.NumberFormat("en").format;
export const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sum = (rows, amountOf) => rows.reduce((total, row) => total + amountOf(row), 0);

export function duration(ms) {
  if (ms < 10_000) return `${(Math.max(0, ms) / 1000).toFixed(1)} s`;
  if (ms < MINUTE) return `${Math.floor(ms / 1000)} s`;
  if (ms < HOUR) return `${Math.floor(ms / MINUTE)} min`;
  return `${Math.floor(ms / HOUR)} h ${Math.floor((ms % HOUR) / MINUTE)} min`;
}

export function ago(time) {
  const age = Date.now() - time;
  if (age < MINUTE) return "just now";
  if (age < HOUR) return `${duration(age)} ago`;
  return age < DAY ? `${Math.floor(age / HOUR)} h ago` : moment(time);
}

export function dollars(amount) {
  if (amount > 0 && amount < 0.0001) return "<$0.0001";
  return `$${amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2)}`;
}

export const priced = (cost) => (cost.costUsd ?? 0) + (cost.estimatedCostUsd ?? 0);

/** An unknown price is never shown as $0. */
export function money(cost, otherwise = "no cost reported") {
  const known = priced(cost) && (cost.estimatedCostUsd ? `≈${dollars(priced(cost))} est.` : dollars(priced(cost)));
  const unknown = cost.unpricedTokens && `${short(cost.unpricedTokens)} tokens, price unknown`;
  return [known, unknown].filter(Boolean).join(" + ") || otherwise;
}

export function totalCost(costs) {
  const fields = ["costUsd", "estimatedCostUsd", "unpricedTokens", "inputTokens", "outputTokens", "calls"];
  return Object.fromEntries(fields.map((field) => [field, sum(costs, (cost) => cost[field] ?? 0)]));
}

export function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) (groups.get(keyOf(row)) ?? groups.set(keyOf(row), []).get(keyOf(row))).push(row);
  return groups;
}
