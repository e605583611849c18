// The server's /v1. The token is in a cookie that scripts cannot read.

const PATIENCE_MS = 30_000;

export class Refusal extends Error {
  /** The status is 0 if the server did not answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function send(method, path, body) {
  let response, text;
  try {
    response = await fetch(`/v1${path}`, {
      method,
      signal: AbortSignal.timeout(PATIENCE_MS),
      ...(body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } }),
    });
    text = await response.text();
  } catch {
    throw new Refusal(0, "The server did not answer. Is nightrail serve running?");
  }
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const answer = isJson ? JSON.parse(text) : null;
  if (!response.ok) throw new Refusal(response.status, answer?.error ?? `The server answered ${response.status}.`);
  return answer;
}

export function get(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return send("GET", `${path}${given.size ? `?${given}` : ""}`);
}

export const pathOf = (...parts) => `/${parts.map(encodeURIComponent).join("/")}`;
export const runPath = (project, run, ...more) => pathOf("projects", project, "runs", run, ...more);
