"""`run`, `resume` and `replay`."""

from typing import TYPE_CHECKING

import click

from nightrail.cli.fitting import show
from nightrail.cli.text import json_option, one_line, plain, print_json, run_argument

if TYPE_CHECKING:
    from nightrail.github.issue import Issue
    from nightrail.sdk.project import Project

yes_option = click.option("--yes", "-y", is_flag=True, help="Approve every approval.")
file_option = click.option("--file", type=click.Path(dir_okay=False), help="Take the definition from this config.")
detach_option = click.option("--detach", "-d", "detached", is_flag=True, help="Go on in the background.")
pr_option = click.option("--pr", is_flag=True, help="Push verified work, and open a pull request with gh.")
goal_option = click.option("--goal", help="Replace the goal.")


def warn(project: "Project") -> None:
    for finding in project.warnings if project.origin.config else ():
        show(plain(str(finding)), err=True)
    if not project.loop.rails.forbidden_paths:
        show("warning: rails.forbidden_paths is empty, so only the config file is off limits", err=True)


def _read_issue(reference: str, goal: str | None) -> "Issue":
    from nightrail.cli.runs import project_root
    from nightrail.github.issue import read_issue

    if goal is not None:
        raise click.UsageError("--from-issue sets the goal, so leave out --goal")
    issue = read_issue(reference, project_root())
    for line in (f"Goal: {issue.title} ({issue.url})", *(f"warning: {each}" for each in issue.warnings)):
        click.echo(one_line(line, 600), err=True)
    return issue


@click.command("run")
@click.argument("file", type=click.Path(dir_okay=False), required=False)
@goal_option
@click.option("--from-issue", metavar="ISSUE", help="Take the goal from a GitHub issue: 12, OWNER/REPO#12 or a URL.")
@click.option("--check", "checks", metavar="CMD", multiple=True, help="Add a check. May be given more than once.")
@click.option(
    "--agent", help="Who writes: an agent of the config, ADAPTER[:MODEL], or a command with a space or slash."
)
@yes_option
@click.option("--commit", is_flag=True, help="If it verifies, commit its changes on the present branch.")
@pr_option
@detach_option
@click.option("--dry-run", is_flag=True, help="Show what would run, and run nothing.")
@json_option
def command(
    file: str | None,
    goal: str | None,
    from_issue: str | None,
    checks: tuple[str, ...],
    agent: str | None,
    yes: bool,
    commit: bool,
    pr: bool,
    detached: bool,
    dry_run: bool,
    as_json: bool,
) -> int:
    """Drive agents in this folder until the checks and reviews pass."""
    from nightrail.core.events import Origin
    from nightrail.sdk.project import open_project, require_goal

    issue = None if from_issue is None else _read_issue(from_issue, goal)
    project = open_project(file, None, origin=Origin(goal=issue.goal if issue else goal, checks=checks, agent=agent))
    require_goal(project)
    warn(project)
    if dry_run:
        from nightrail.cli.preview import preview, preview_text

        print_json(preview(project.loop)) if as_json else show(preview_text(project.loop))
        return 0
    proposer = None
    if pr:
        from nightrail.github.proposals import RunProposer

        proposer = RunProposer(project.root, issue)
    from nightrail.workspace.sandbox import begin_probe

    if not detached:  # only the process that starts it can wait for it
        begin_probe()
    from nightrail.cli.follow import follow
    from nightrail.sdk.blocking import run_with

    return follow(
        lambda hooks: run_with(hooks, project, commit, to_publish=bool(proposer)),
        proposer,
        as_json=as_json,
        yes=yes,
        detached=detached,
    )


@click.command()
@run_argument
@file_option
@goal_option
@click.option("--answer", help="Answer the run's question, or give its agents a hint.")
@click.option("--max-iterations", type=int)
@click.option("--max-cost-usd", type=float)
@click.option("--max-tokens", type=int)
@click.option("--max-wall-minutes", type=float)
@click.option("--replan-limit", type=int)
@yes_option
@json_option
def resume(
    run_id: str | None,
    file: str | None,
    goal: str | None,
    answer: str | None,
    yes: bool,
    as_json: bool,
    **caps: float | None,
) -> int:
    """Go on with a run that was halted, parked or killed.

    It keeps its start tree, definition and spend, so each limit counts from the run's first start.
    """
    from nightrail.cli.follow import follow
    from nightrail.sdk.blocking import resume_with

    return follow(lambda hooks: resume_with(hooks, run_id, None, file, goal, answer, caps), as_json=as_json, yes=yes)


@click.command()
@run_argument
@file_option
@goal_option
@yes_option
@json_option
def replay(run_id: str | None, file: str | None, goal: str | None, yes: bool, as_json: bool) -> int:
    """Run the present config anew, paying only for calls that differ."""
    from nightrail.cli.follow import follow
    from nightrail.sdk.blocking import replay_with

    return follow(lambda hooks: replay_with(hooks, run_id, None, file, goal), as_json=as_json, yes=yes)
