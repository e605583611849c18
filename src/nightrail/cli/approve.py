"""Asking for an approval at the terminal."""

import os
import select
import sys
from contextlib import suppress

import click

from nightrail.cli.text import count, one_line, plain
from nightrail.engine.context import Approval

MOST_LINES = 80
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def ask(approval: Approval, always: set[str]) -> bool | str | None:
    _show(approval, MOST_LINES)
    while True:
        standing = "" if approval.plan else "[a]lways in this run, "
        click.echo(f"[y]es, {standing}[n]o, [d] show it all,\nor say what to change: ", nl=False, err=True)
        answer = _read_line(approval)
        if answer is None:
            click.echo(err=True)
            return None
        word = answer.lower()
        if word in ("a", "always") and not approval.plan:  # the next plan may bring other commands
            always.add(approval.node)
        if word != "d":
            return word in ("y", "yes", "a", "always") or (word not in ("", "n", "no") and answer)
        _show(approval, None)


def _show(approval: Approval, most: int | None) -> None:
    def section(title: str, text: str, colours: dict[str, str]) -> None:
        lines = plain(text).splitlines()
        click.secho(f"\n{title}", bold=True, err=True)
        for line in lines[:most]:
            click.secho(f"  {line}", fg=colours.get(line[:1]), err=True)
        if most and len(lines) > most:
            click.echo(f"  [{count(len(lines) - most, 'more line')}]", err=True)

    for name, text in approval.outputs.items():
        section(f'Output of "{one_line(name)}"', text, {})
    if approval.files:
        section(f"{count(len(approval.files), 'file')} changed", approval.diff, DIFF_COLOURS)
    if approval.flags:
        section(
            "Warning: the work holds text that reads like instructions to a reviewer", "\n".join(approval.flags), {}
        )
    click.secho(f"\n{plain(approval.question)}", bold=True, err=True)


def _read_line(approval: Approval) -> str | None:
    """None if nobody answers in time."""
    descriptor = sys.stdin.fileno()
    while not approval.expired():
        if select.select([descriptor], [], [], 0.1)[0]:
            with suppress(OSError):
                if line := os.read(descriptor, 1 << 16):
                    return line.decode(errors="replace").strip()
            break
    return None


def someone_is_there() -> bool:
    """A job in the background has a terminal too, and would be stopped for reading it."""
    try:
        return sys.stdin.isatty() and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True  # a terminal that is not the controlling one can be read freely
