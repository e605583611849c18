"""`templates`."""

import click

from nightrail.cli.fitting import show
from nightrail.cli.text import json_option, print_json


@click.command("templates")
@json_option
def command(as_json: bool) -> None:
    """List the loops that `init` can write."""
    from nightrail.config.templates import TEMPLATES

    if as_json:
        print_json([{"name": name, "description": template.summary} for name, template in TEMPLATES.items()])
    else:
        list_templates()


def list_templates() -> None:
    from nightrail.config.templates import TEMPLATES

    width = max(map(len, TEMPLATES))
    for name, template in TEMPLATES.items():
        show(f"{name:{width}}  {template.summary}")
