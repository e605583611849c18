"""The GitHub Action's step: `run`, with arguments from the step's inputs, and its result as the step's outputs."""

import json
import os
import secrets
import signal
import subprocess
import sys

OUTPUTS = {
    "status": "status", "run-id": "runId", "cost-usd": "costUsd", "estimated-cost-usd": "estimatedCostUsd",
    "journal": "journal", "pr": "pr",
}  # fmt: skip


def main() -> int:
    # Agents' words reach the log, where the runner would obey a line such as `::add-mask::`.
    mark = secrets.token_hex()
    print(f"::stop-commands::{mark}", flush=True)
    code, result = 1, {"status": "error"}
    try:
        code, printed = _run(_arguments())
        result = json.loads(printed) if printed else result
    finally:
        print(f"::{mark}::", flush=True)
        with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
            for name, key in OUTPUTS.items():
                value = result.get(key)
                outputs.write(f"{name}<<{mark}\n{'' if value is None else value}\n{mark}\n")
    return code or (0 if result["status"] == "verified" else 2)


def _input(name: str) -> str:
    """Taken out of the environment, which agents inherit."""
    return os.environ.pop(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def _switch(name: str) -> bool:
    value = _input(name).lower()
    if value not in ("true", "false", ""):
        sys.exit(f'error: the input "{name}" must be true or false')
    return value == "true"


def _arguments() -> list[str]:
    token, loopfile, goal, issue = map(_input, ("github-token", "loopfile", "goal", "issue"))
    pr, approve = _switch("pr"), _switch("auto-approve")
    if token and (issue or pr):
        os.environ["GH_TOKEN"] = token
    given = {f"--goal={goal}": goal, f"--from-issue={issue}": issue, "--pr": pr, "--yes": approve}
    return [*(flag for flag, wanted in given.items() if wanted), *(["--", loopfile] if loopfile else [])]


def _run(arguments: list[str]) -> tuple[int, bytes]:
    command = [sys.executable, "-I", "-m", "nightrail", "run", "--json", *arguments]
    # The log's two streams are not kept in order, so all of it goes between the marks on stdout.
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=sys.stdout) as process:
        for number in (signal.SIGINT, signal.SIGTERM):  # a cancelled job signals this process alone
            signal.signal(number, lambda caught, _: process.send_signal(caught))
        printed = process.communicate()[0]
    return process.returncode, printed


if __name__ == "__main__":
    sys.exit(main())
