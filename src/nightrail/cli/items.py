"""`add`, `import`, `items`, `retry` and `drop`."""

from pathlib import Path

import click

from nightrail.cli.fitting import show
from nightrail.cli.text import badge, count, json_option, one_line, print_json
from nightrail.core.items import DEFAULT_PRIORITY
from nightrail.sdk import backlog


@click.command()
@click.argument("text")
@click.option("--id", "item_id", help="Its name. The default is made from the text.")
@click.option("--after", metavar="ID", multiple=True, help="An item that must be done first.")
@click.option("--priority", type=int, default=DEFAULT_PRIORITY, show_default=True, help="The lowest number goes first.")
@click.option("--file", type=click.Path(dir_okay=False), help="A loopfile of its own. The project's rails still hold.")
@json_option
def add(text: str, item_id: str | None, after: tuple[str, ...], priority: int, file: str | None, as_json: bool) -> None:
    """Add an item to the backlog. Its first line is its title."""
    added = backlog.add(text, id=item_id, after=after, priority=priority, file=file)
    print_json({"id": added}) if as_json else click.echo(f"Added {added}")


def import_file(file: Path, err: bool) -> list[str]:
    from nightrail.backlog.importers import read_drafts
    from nightrail.backlog.intake import add_drafts
    from nightrail.backlog.items import Items

    with backlog.open_backlog() as database:
        drafts = read_drafts(file, database.root)
        added = add_drafts(Items(database), drafts)
    known = len(drafts) - len(added)
    click.echo(
        f"Added {count(len(added), 'item')}" + (f"; {known:,} had been imported before." if known else "."), err=err
    )
    return added


@click.command("import")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@json_option
def import_(file: Path, as_json: bool) -> None:
    """Add the items of a checklist, prd.json, beads export, queue.yaml or list of GitHub issues."""
    added = import_file(file, as_json)
    if as_json:
        print_json({"added": added})


@click.command("items")
@json_option
def command(as_json: bool) -> None:
    """List the backlog, in the order in which it is worked."""
    items = backlog.items()
    if as_json:
        print_json(items)
        return
    width = min(32, max((len(item.id) for item in items), default=0))
    badges = {state: badge(state) for state in {item.state for item in items}}
    lines = []
    for item in items:
        notes = [item.commit[:10]] if item.commit else []
        notes += [f"after {', '.join(item.waits_for)}"] if item.waits_for else []
        if item.last_failure and item.state != "done":
            notes.append(f"{count(item.attempts, 'attempt')}, {one_line(item.last_failure.partition(chr(10))[0], 100)}")
        lines.append(
            f"{badges[item.state]} {item.id:{width}}  {one_line(item.title, 70)}"
            + (f"  ({'; '.join(notes)})" if notes else "")
        )
    show("\n".join(lines) or 'There are no items. Add one: nightrail add "what to do"')
