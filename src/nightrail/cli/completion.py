"""`completion`."""

import os

import click
from click.shell_completion import get_completion_class

SHELLS = ("bash", "zsh", "fish")


@click.command("completion")
@click.argument("shell", type=click.Choice(SHELLS), required=False)
@click.pass_context
def command(context: click.Context, shell: str | None) -> None:
    """Print the completion script for a shell.

    \b
    bash, zsh:  eval "$(nightrail completion)"    (in zsh, after compinit)
    fish:       nightrail completion | source
    """
    completion = get_completion_class(shell or os.path.basename(os.environ.get("SHELL", "")))
    if completion is None:
        raise click.UsageError(f"name a shell: {', '.join(SHELLS)}")
    click.echo(completion(context.find_root().command, {}, "nightrail", "_NIGHTRAIL_COMPLETE").source())
