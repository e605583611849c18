"""`demo`."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import click

from nightrail.cli.fitting import show
from nightrail.demo.agent import MIGRATION

# Each act: what it shows, and its commands with the exit code that each should give.
ACTS = (
    (
        "A bug, and an agent that gets it wrong once. The failing test is fed back until the work verifies.",
        [("run --commit", 0)],
    ),
    (
        "An agent that edits a forbidden path. The run aborts before any check, and the folder is put back.",
        [("run --goal 'Store a tip with each bill.'", 2)],
    ),
    (
        "A short night. Three items land side by side. The fourth needs a forbidden path, so it asks.",
        [
            ("add 'Write a README' --id readme", 0),
            ("add 'Show cents as euros' --id euros", 0),
            ("add 'Add up the shares' --id total", 0),
            ("add 'Store a tip with each bill' --id tips", 0),
            ("work", 2),
        ],
    ),
    (
        "The morning. You grant that one path to that one item, and it lands.",
        [(f"grant tips {MIGRATION}", 0), ("work", 0)],
    ),
)


@click.command("demo")
@click.pass_context
def command(context: click.Context) -> int:
    """See nightrail at work, with scripted agents. Needs no key or network."""
    from nightrail.demo.project import create
    from nightrail.workspace.git import Git

    program = shlex.join([sys.executable, "-P", "-m", "nightrail"])
    root = Path(tempfile.mkdtemp(prefix="nightrail-demo-")).resolve()
    create(root)
    os.chdir(root)
    show("The agents here are scripts, not models. The repository, the bug and the tests are real.")
    for number, (story, commands) in enumerate(ACTS, 1):
        show("\n" + click.style(f"{number}. {story}", bold=True))
        for words, expected in commands:
            click.secho(f"\n$ nightrail {words}", fg="cyan")
            code = context.find_root().command.main(shlex.split(words), standalone_mode=False) or 0
            if code != expected:
                return int(code) or 2
    click.secho("\n$ git log -1 nightrail/work", fg="cyan")
    click.echo(Git(root, {}).line("log", "-1", "nightrail/work"))
    click.echo()
    if not shutil.which("nightrail"):  # as after `make demo`
        click.echo(f"To have the command in this shell: alias nightrail={shlex.quote(program)}")
    click.echo(f"To try those commands: cd {shlex.quote(str(root))}\nTo begin in a project of your own: nightrail init")
    return 0
