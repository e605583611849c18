"""Running a check, and making feedback of its output."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from nightrail.core.digest import ESCAPES, excerpt, failed_tests, signature
from nightrail.core.errors import Fault
from nightrail.core.graph import Step
from nightrail.core.verdict import Verdict
from nightrail.engine.context import Run
from nightrail.engine.job import Job, Outcome
from nightrail.workspace.process import supervise
from nightrail.workspace.sandbox import refusal_hint

CANNOT_START = (126, 127)
DEFAULT_TIMEOUT_MS = 3_600_000  # an endless loop in the work must not take the whole night
MOST_LOG_BYTES = 256 << 20
LONGEST_LINE = 1 << 16


def log_name(item: str | None, step: Step, tree: str) -> str:
    """The same command and tree always log to the same path, so that a prompt which names it can be replayed."""
    digest = hashlib.sha256(f"{item}\0{step.id}\0{step.node.run}\0{tree}".encode())
    return f"{digest.hexdigest()[:16]}.log"


def run_command(run: Run, job: Job) -> Outcome:
    timeout_ms, hidden = job.step.node.timeout_ms or DEFAULT_TIMEOUT_MS, job.step.node.hidden
    log = (run.folder if hidden else run.logs) / log_name(run.state.assignment.item, job.step, job.tree)
    with log.open("wb", buffering=0) as file:

        def keep(chunk: bytes) -> None:
            if file.tell() < MOST_LOG_BYTES:
                file.write(chunk)
            if run.hooks.on_output and not hidden:
                run.hooks.on_output(job.step.id, chunk.decode(errors="replace"))

        ended = supervise(
            ["/bin/sh", "-c", job.command],
            cwd=job.cwd,
            env=os.environ | job.env,
            on_stdout=keep,
            timeout=timeout_ms / 1000,
            stopped=lambda: run.must_stop(job.cancel),
            jail=job.jail,
        )
    if ended.ended_by == "stopped":
        return Outcome(void="it was stopped", log=str(log))
    passed = ended.ended_by == "exit" and ended.code == 0
    how = f"exit {ended.code}" if ended.ended_by == "exit" else f"timed out after {timeout_ms / 1000:g} s"
    if hidden:
        names = [] if passed else failed_tests(_lines(log))
        reply = "\n".join(["Its tests are hidden.", *(f"Failed: {name}" for name in names)])
        likeness = signature(names)
    else:
        reply, whole = excerpt(lambda: _lines(log), failed=not passed)
        likeness = "" if passed else signature(line.replace(str(job.cwd), "") for line in _lines(log))
        if not whole:
            reply += f"\nThe whole output is in {log}"
        if not passed and job.jail and (hint := refusal_hint(reply)):
            reply += f"\n{hint}"
    verdict = (
        Verdict("pass" if passed else "fail", how) if ended.ended_by == "exit" else Verdict.error(Fault("timeout", how))
    )
    return Outcome(reply=reply, verdict=verdict, signature=f"{how} {likeness}", exit_code=ended.code, log=str(log))


def _lines(log: Path) -> Iterator[str]:
    with log.open(encoding="utf-8", errors="replace") as file:
        while line := file.readline(LONGEST_LINE):
            yield ESCAPES.sub("", line.removesuffix("\n"))
