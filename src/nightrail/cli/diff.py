"""`diff` and `undo`."""

import codecs
import sys

import click

from nightrail.cli.runs import reader_of
from nightrail.cli.text import count, json_option, one_line, plain, print_json, run_argument
from nightrail.sdk.patches import patches_of


@click.command("diff")
@run_argument
@click.option("--stat", is_flag=True, help="Show only the files and their line counts.")
@click.option("--all", "everything", is_flag=True, help="Also show the new files that checks left, and were dropped.")
@json_option
def command(run_id: str | None, stat: bool, everything: bool, as_json: bool) -> None:
    """A run's changes as a patch, and then any work that was discarded."""
    store, parts = patches_of(reader_of(run_id).fold(), everything)
    if as_json:
        print_json(
            [
                {
                    "note": reason or None,
                    "paths": store.paths(old, new),
                    "patch": b"".join(store.diff(old, new)).decode(errors="replace"),
                }
                for reason, old, new in parts
            ]
        )
        return
    on_terminal = sys.stdout.isatty()
    for reason, old, new in parts:
        if reason:
            click.secho(f"# {one_line(reason)}", bold=True)
        pieces = store.diff(old, new, *(["--stat"] if stat else ["-p"] if on_terminal else ["--binary"]))
        if on_terminal:
            for text in codecs.iterdecode(pieces, "utf-8", errors="replace"):
                click.echo(plain(text), nl=False)
        else:
            sys.stdout.flush()
            sys.stdout.buffer.writelines(pieces)  # byte for byte, so that `git apply` takes it


@click.command()
@run_argument
@json_option
def undo(run_id: str | None, as_json: bool) -> None:
    """Take back a run's changes, and nothing else."""
    from nightrail.sdk import blocking

    paths = blocking.undo(run_id)
    click.echo(
        "\n".join(
            [f"Took back the changes to {count(len(paths), 'file')}.", *(f"  {one_line(path)}" for path in paths)]
        ),
        err=as_json,
    )
    if as_json:
        print_json({"paths": paths})
