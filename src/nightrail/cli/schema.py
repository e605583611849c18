"""`schema`."""

import click


@click.command("schema")
def command() -> None:
    """Print the config's JSON Schema, for editors."""
    import json

    from nightrail.config.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))
