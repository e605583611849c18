"""`work`, `queue`, `scan` and `stop`."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nightrail.cli.fitting import show
from nightrail.cli.run import detach_option, pr_option, warn, yes_option
from nightrail.cli.text import count, json_option, one_line, print_json, run_argument

if TYPE_CHECKING:
    from nightrail.sdk.project import Project

STOP_PATIENCE_SECONDS = 30


def _next_time(_context: object, _option: object, text: str | None) -> float | None:
    """The next time at which the clock shows HH:MM."""
    if text is None:
        return None
    if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text)):
        raise click.BadParameter("give a time on the 24-hour clock, such as 07:00")
    year, month, day = time.localtime()[:3]
    moments = (time.mktime((year, month, day + later, int(match[1]), int(match[2]), 0, 0, 0, -1)) for later in (0, 1))
    return next(moment for moment in moments if moment > time.time())


def night_options(command: Callable[..., int]) -> Callable[..., int]:
    for option in (
        json_option,
        detach_option,
        pr_option,
        yes_option,
        click.option("--until", metavar="HH:MM", callback=_next_time, help="Stop then. Unfinished work is kept."),
        click.option("--rounds", type=click.IntRange(min=1), help="Make at most so many rounds."),
        click.option(
            "--jobs", "-j", type=click.IntRange(min=1), help="Rounds at a time.  [default: 3, or the workers' sum]"
        ),
        click.option("--temporal", metavar="HOST:PORT", help="Send the rounds to workers, through this server."),
    ):
        command = option(command)
    return command


def _warn_of_uncommitted_work(project: "Project") -> None:
    """Such as the mend that `run` has just made, without which every round would be red."""
    from nightrail.workspace.git import find_repository, split

    if not (repository := find_repository(project.root)):
        return
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules")
    changed = (repository.top / entry[3:] for entry in split(repository.git.run(*status)))
    if unseen := [path for path in changed if path.is_relative_to(project.root) and str(path) != project.origin.config]:
        files = f"{count(len(unseen), 'file')}, such as {one_line(str(unseen[0].relative_to(project.root)))}"
        show(f"warning: a night starts from commits, so it does not see your uncommitted changes to {files}", err=True)


def _work(
    file: str | None,
    jobs: int | None,
    rounds: int | None,
    until: float | None,
    temporal: str | None,
    pr: bool,
    **manner: Any,
) -> int:
    from nightrail.cli.follow import follow
    from nightrail.sdk.backlog import work_with
    from nightrail.sdk.project import open_project

    project = open_project(file, None)
    warn(project)
    _warn_of_uncommitted_work(project)
    proposer = None
    if pr:
        from nightrail.github.proposals import NightProposer

        proposer = NightProposer(project.root, project.loop.backlog.branch)
    return follow(
        lambda hooks: work_with(hooks, project, jobs, rounds, until, temporal), proposer, attended=False, **manner
    )


@click.command("work")
@click.argument("file", type=click.Path(dir_okay=False), required=False)
@night_options
def command(file: str | None, **options: Any) -> int:
    """Work through the backlog, landing one checked commit for each item. Your checkout is not touched."""
    return _work(file, **options)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), default="queue.yaml")
@night_options
def queue(file: Path, **options: Any) -> int:
    """Import a file, then work."""
    from nightrail.cli.items import import_file

    import_file(file, options["as_json"])
    return _work(None, **options)


@click.command()
@click.argument("lenses", metavar="[LENS]...", nargs=-1)
@json_option
def scan(lenses: tuple[str, ...], as_json: bool) -> int:
    """Have a read-only agent look for work, and add what it finds. Built in: bugs, missing-tests, todos."""
    from nightrail.backlog import scan as scanning
    from nightrail.cli.follow import attend
    from nightrail.cli.text import money, plain
    from nightrail.push.announce import announcing
    from nightrail.sdk.blocking import result_in
    from nightrail.sdk.project import open_project

    project = open_project(None, None)
    (state, added), signal = attend(
        lambda hooks: scanning.scan(
            project.loop, project.root, project.origin, lenses, announcing(project.root, hooks)
        ),
        as_json=as_json,
    )
    result = result_in(project.root, state)
    whole = result.cause == "scanned" and all(node.status == "done" for node in result.nodes) and not state.alerts
    lines = [f"\nAdded {count(len(added), 'item')}, for {money(result)}.", *(f"  {name}" for name in added)]
    click.echo("\n".join(lines if result.cause == "scanned" else [*lines, plain(result.reason)]), err=as_json)
    if as_json:
        print_json(
            {
                "runId": result.run_id,
                "added": added,
                "costUsd": result.cost_usd,
                "estimatedCostUsd": result.estimated_cost_usd,
            }
        )
    return signal or (0 if whole else 2)


@click.command()
@run_argument
@json_option
def stop(run_id: str | None, as_json: bool) -> None:
    """End the project's running night or run cleanly. Unfinished work is kept."""
    from nightrail.cli.runs import project_root
    from nightrail.core.errors import NightrailError
    from nightrail.journal import home
    from nightrail.journal.lock import ALIVE, is_held

    root = project_root()
    runs = [home.find_run(root, run_id)] if run_id else home.list_runs(home.runs_folder(root), minor=False)
    running = [run for run in runs if is_held(run / ALIVE)]
    for run in running:
        (run / home.STOP).touch()
    deadline = time.monotonic() + STOP_PATIENCE_SECONDS
    while any(is_held(run / ALIVE) for run in running):
        if time.monotonic() > deadline:
            raise NightrailError(
                "it has been asked to stop, and is still ending its nodes. See: nightrail status --watch"
            )
        time.sleep(0.05)
    names = [run.name for run in running]
    print_json({"stopped": names}) if as_json else click.echo(
        f"Stopped {', '.join(names)}." if names else "Nothing is running."
    )
