"""`demo`."""

import os
import tempfile
from functools import partial
from pathlib import Path

import click

ACTS = (
    (
        "A bug, and an agent that gets it wrong once. The failing test is fed back until the work verifies.",
        None,
        "verified",
    ),
    (
        "An agent that edits a forbidden path. The run aborts before any check, and the folder is put back.",
        "Store a tip with each bill.",
        "aborted",
    ),
)


@click.command("demo")
def command() -> int:
    """See nightrail at work, with scripted agents. Needs no key or network."""
    from nightrail.cli.follow import follow
    from nightrail.core.events import Origin
    from nightrail.demo.project import create
    from nightrail.sdk.blocking import run_with, status
    from nightrail.sdk.project import open_project

    root = Path(tempfile.mkdtemp(prefix="nightrail-demo-")).resolve()
    create(root)
    os.chdir(root)
    click.echo("The agents here are scripts, not models. The repository, the bug and the tests are real.")
    for number, (story, goal, expected) in enumerate(ACTS, 1):
        click.secho(f"\n{number}. {story}\n", bold=True)
        code = follow(
            partial(run_with, project=open_project(None, root, origin=Origin(goal=goal))), as_json=False, yes=False
        )
        if status(cwd=root).status != expected:
            return code or 2
    click.echo(f"\nTo try those commands: cd {root}\nTo begin in a project of your own: nightrail init")
    return 0
