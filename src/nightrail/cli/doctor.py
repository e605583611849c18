"""`doctor`."""

import sys
import textwrap
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click
from msgspec import Struct

from nightrail.cli.fitting import show
from nightrail.cli.text import duration, json_option, plain, print_json
from nightrail.core.errors import NightrailError
from nightrail.core.loop import Agent

if TYPE_CHECKING:
    from nightrail.journal.state import RunState
    from nightrail.sdk.project import Project

OLDEST_GIT = (2, 38)
COLOURS = {"ok": "green", "warning": "yellow", "fault": "red", "ABORT": "red"}


class Finding(Struct, frozen=True):
    level: Literal["ok", "warning", "fault", "ABORT"]
    subject: str
    detail: str


@click.command("doctor")
@click.argument("file", type=click.Path(dir_okay=False), required=False)
@json_option
def command(file: str | None, as_json: bool) -> int:
    """Try the logins, the sandbox, the interlocks and the checks, with no agent call."""
    findings = []
    for finding in _examine(file):
        findings.append(finding)
        level = click.style(finding.level.ljust(7), fg=COLOURS[finding.level])
        words = textwrap.indent(plain(f"{finding.subject}: {finding.detail}"), " " * 10).lstrip(" ")
        show(f"{level} {words}", err=as_json)
    healthy = all(finding.level in ("ok", "warning") for finding in findings)
    if as_json:
        print_json({"ok": healthy, "findings": findings})
    return 0 if healthy else 1


def _examine(file: str | None) -> Iterator[Finding]:
    from nightrail.config.detect import installed_agents, none_installed
    from nightrail.config.find import find_project
    from nightrail.config.lint import lint
    from nightrail.sdk.project import open_project

    yield _git()
    if not (file or find_project(Path.cwd())[1]):
        yield Finding("warning", "config", "there is none yet. Write one with: nightrail init")
        yield _sandbox("auto")
        agents = {name: Agent(adapter=name) for name in installed_agents()}
        yield from (_logins(agents) if agents else [Finding("fault", "agents", none_installed())])
        return
    project = open_project(file, None)
    yield Finding("ok", "config", project.origin.config or "")
    yield from (Finding("warning", "config", each.message) for each in lint(project.loop, root=project.root))
    if not project.loop.rails.forbidden_paths:
        yield Finding("warning", "rails", "rails.forbidden_paths is empty, so only the config file is off limits")
    yield _sandbox(project.loop.sandbox.mode)
    yield from _logins(project.loop.agents)
    try:
        yield from _trial(project)
    except NightrailError as error:
        yield Finding("fault", "checks", str(error))


def _git() -> Finding:
    from nightrail.workspace.git import Git

    version = Git(Path.cwd(), {}).line("--version").split()[2]
    if tuple(map(int, version.split(".")[:2])) < OLDEST_GIT:
        return Finding("fault", "git", f"{version} is too old. Install {'.'.join(map(str, OLDEST_GIT))} or later.")
    return Finding("ok", "git", version)


def _sandbox(mode: Literal["auto", "required", "off"]) -> Finding:
    from nightrail.workspace.sandbox import sandbox_fault, use_sandbox

    try:
        if use_sandbox(mode):
            return Finding("ok", "sandbox", "bubblewrap works")
    except NightrailError as error:
        return Finding("fault", "sandbox", str(error))
    return Finding("warning", "sandbox", sandbox_fault() or "it is turned off")


def _logins(agents: dict[str, Agent]) -> Iterator[Finding]:
    from nightrail.agents.registry import get_adapter

    for name, agent in agents.items():
        login_fault = getattr(get_adapter(agent.adapter), "login_fault", None)
        fault = login_fault and login_fault(agent)
        yield Finding("fault" if fault else "ok", f"agent {name}", fault or agent.adapter)


def _trial(project: "Project") -> Iterator[Finding]:
    from nightrail.engine.trial import failures_in, try_in_place

    _say_meanwhile("running the checks")
    state = try_in_place(project.loop, project.root, project.origin)
    assert state.ended
    if dropped := sorted({path for each in state.dropped for path in each.paths}):
        way_back = f"If any was your own edit: nightrail diff {state.started.run_id} --all | git apply"
        yield Finding("warning", "put back", f"{', '.join(dropped[:20])}, as a check changed or made that. {way_back}")
    if state.ended.abort_code:
        paths = "".join(f"\n{path}" for path in state.ended.paths or ())
        yield Finding("ABORT", "interlocks", f"{state.ended.reason} (code {state.ended.abort_code}){paths}")
        return
    yield Finding("ok", "interlocks", "none is crossed")
    unstartable = {failure.source for failure in failures_in(state) if failure.cannot_start}
    for name, result in state.results.items():
        if result.verdict and result.verdict.status == "pass":
            yield Finding("ok", f"check {name}", f"passes, in {result.duration_ms / 1000:.1f} s")
        elif result.verdict:
            if name in unstartable:
                fault, cure = "cannot start", "No agent can mend that. Install its program, or change the check."
            else:
                fault, cure = "is red before any work", "If mending that is the goal, go on: nightrail run"
            lines = [f"{fault}: {result.verdict.evidence}", *_last_lines(result.reply), cure]
            yield Finding("fault", f"check {name}", "\n".join(lines))
    if state.ended.cause in ("config", "error", "wall"):
        yield Finding("fault", "checks", state.ended.reason)
    else:
        yield from _rehearsal(project, state)


def _rehearsal(project: "Project", in_place: "RunState") -> Iterator[Finding]:
    """A check that leans on an ignored file passes here, and then fails every round of a night."""
    from nightrail.backlog.rehearsal import rehearse

    passed = {name for name, result in in_place.results.items() if result.verdict and result.verdict.status == "pass"}
    if not passed:
        return
    _say_meanwhile("running them again, in a clean checkout")
    began = time.monotonic()
    red = rehearse(project.loop, project.root, project.origin, in_place.started.tree)
    if red is None:
        yield Finding("warning", "clean checkout", "`work` needs a git repository with a commit. `run` does not")
    elif not isinstance(red, dict):
        yield Finding("warning", "clean checkout", f"`work` would stop: {red.reason}")
    elif passed.isdisjoint(red):
        took = duration(time.monotonic() - began)
        yield Finding(
            "ok", "clean checkout", f"what passes in your folder passes there too once it is committed, in {took}"
        )
    else:
        cure = (
            "`work` and `run --commit` check there. Name the ignored files that it needs in workspace.carry, "
            "or make them with workspace.setup. To list them: git status --ignored"
        )
        for name in filter(passed.__contains__, red):
            lines = [f"the check {name} passes in your folder, but not there", *_last_lines(red[name]), cure]
            yield Finding("warning", "clean checkout", "\n".join(lines))


def _last_lines(output: str) -> list[str]:
    return [line for line in output.splitlines() if line.strip()][-12:]


def _say_meanwhile(words: str) -> None:
    if sys.stderr.isatty():
        click.secho(f"        {words}", dim=True, err=True)
