"""`lint`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nightrail.cli.text import count, json_option, plain, print_json

if TYPE_CHECKING:
    from nightrail.config.findings import Finding


@click.command("lint")
@click.argument("file", type=click.Path(), required=False)
@json_option
def command(file: str | None, as_json: bool) -> None:
    """Check the config. Exits 1 on an error, and 0 on warnings alone."""
    from nightrail.config.find import find_project
    from nightrail.config.load import shown
    from nightrail.core.loop import CONFIG_NAMES

    root, found = find_project(Path.cwd())
    path = Path(file) if file else found or root / CONFIG_NAMES[0]
    findings = _findings(path, root)
    errors = sum(finding.level == "error" for finding in findings)
    if as_json:
        print_json({"ok": not errors, "file": shown(path), "findings": findings})
    else:
        for finding in findings:
            click.secho(plain(str(finding)), fg="red" if finding.level == "error" else "yellow")
        totals = f"{count(errors, 'error')}, {count(len(findings) - errors, 'warning')}"
        click.echo(totals if findings else plain(f"{shown(path)}: ok"))
    raise click.exceptions.Exit(1 if errors else 0)


def _findings(path: Path, root: Path) -> "list[Finding]":
    from nightrail.agents.registry import adapter_names
    from nightrail.config.findings import InvalidConfig
    from nightrail.config.lint import lint
    from nightrail.config.load import load

    try:
        loaded = load(path)
    except InvalidConfig as error:
        return error.findings
    return lint(loaded.loop, loaded=loaded, adapters=adapter_names(loaded.loop), root=root)
