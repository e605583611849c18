"""`exemptions`, and what only a person may do: `grant`, `deny`, `answer`, `approve`, `reject`, `retry` and `drop`."""

import re
import time
from collections.abc import Callable

import click

from nightrail.backlog.decisions import Decisions, local_actor, require_human
from nightrail.backlog.door import Door, moment_of
from nightrail.backlog.items import Item, Items
from nightrail.cli.text import badge, json_option, one_line, print_json
from nightrail.core.errors import NightrailError
from nightrail.sdk.backlog import open_backlog

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _item_ids(_context: object, _parameter: object, typed: str) -> list[str]:
    with open_backlog() as database:
        return [item.id for item in Items(database).listed() if item.state != "done" and item.id.startswith(typed)]


item_argument = click.argument("item", shell_complete=_item_ids)


def _decide(verb: str, decision: Callable[[Decisions], Item], as_json: bool) -> None:
    actor = local_actor()
    try:
        with open_backlog() as database:
            item = decision(Decisions(database, actor))
    except (NightrailError, OSError):
        require_human(actor, verb)  # in the sandbox the backlog cannot even be opened, and this is why
        raise
    after = {
        "failed": f" To try it again: nightrail retry {item.id}",
        "ready": " The next round takes it: nightrail work",
    }
    click.echo(f'"{item.id}" is {item.state}.{after.get(item.state, "")}', err=as_json)
    if as_json:
        print_json({"item": item.id, "state": item.state})


def _expiry(text: str) -> float:
    if re.fullmatch(r"(\d+\.?\d*[smhd])+", text):
        return time.time() + sum(float(number) * UNITS[unit] for number, unit in re.findall(r"([\d.]+)(.)", text))
    if (moment := moment_of(text)) is None:
        raise click.BadParameter("give a time such as 30m, 12h or 2d, or 2030-01-31T07:00:00Z", param_hint="--expires")
    return moment


@click.command()
@item_argument
@click.argument("path")
@click.option("--expires", default="12h", show_default=True, help="How long it holds, or until when.")
@json_option
def grant(item: str, path: str, expires: str, as_json: bool) -> None:
    """Let one item change one railed file, in one commit. PATH is from the project's root."""
    from nightrail.core.path_policy import PathPolicy
    from nightrail.sdk.project import open_project

    project, until = open_project(None, None), _expiry(expires)
    policy, mode = PathPolicy(project.loop), project.loop.rails.exemptions
    _decide("grant", lambda decisions: decisions.grant(item, path, until, policy, mode), as_json)
    if path.endswith("/") or "*" in path or (project.root / path).is_dir():
        click.echo(
            f"warning: a grant opens one file by its exact name, and nothing below or like {one_line(path)}", err=True
        )


@click.command()
@item_argument
@click.argument("path")
@click.option("--reason", default="", help="Told to the agent.")
@json_option
def deny(item: str, path: str, reason: str, as_json: bool) -> None:
    """Refuse an item a path, or take back a grant. Its next attempt is told."""
    _decide("deny", lambda decisions: decisions.deny(item, path, reason), as_json)


@click.command()
@item_argument
@click.argument("text")
@json_option
def answer(item: str, text: str, as_json: bool) -> None:
    """Answer an item's question."""
    _decide("answer", lambda decisions: decisions.answer(item, text), as_json)


@click.command()
@item_argument
@json_option
def approve(item: str, as_json: bool) -> None:
    """Approve the work of an item that is parked."""
    _decide("approve", lambda decisions: decisions.answer(item, None, approved=True), as_json)


@click.command()
@item_argument
@click.argument("feedback", required=False)
@json_option
def reject(item: str, feedback: str | None, as_json: bool) -> None:
    """Reject the work of an item that is parked, and say what to change."""
    _decide("reject", lambda decisions: decisions.answer(item, feedback, approved=False), as_json)


@click.command()
@item_argument
@json_option
def retry(item: str, as_json: bool) -> None:
    """Make a failed or blocked item ready, with all its attempts back."""
    _decide("retry an item", lambda decisions: decisions.retry(item), as_json)


@click.command()
@item_argument
@json_option
def drop(item: str, as_json: bool) -> None:
    """Take an item out of the backlog. Those that came after it no longer wait."""
    _decide("drop an item", lambda decisions: decisions.drop(item), as_json)


@click.command()
@json_option
def exemptions(as_json: bool) -> None:
    """List requests for railed paths, and what was decided."""
    with open_backlog() as database:
        rows = Door(database, "ask").listed()
    if as_json:
        print_json(rows)
        return
    for row in rows:
        until = moment_of(row.expires_at) or 0
        life = (
            f"{'until' if until > time.time() else 'expired'} {time.strftime('%a %d %b %H:%M', time.localtime(until))}"
        )
        note = f"spent in round {row.used_in_round}" if row.used_in_round else life if until else row.reason
        click.echo(
            f"{badge(row.decision, 9)} {row.item}  {one_line(row.path, 300)}  {one_line(row.actor)}  {one_line(note)}"
        )
    if not rows:
        click.echo("No exemption has been asked for or granted.")
