"""`logs`."""

from collections.abc import Iterator
from pathlib import Path

import click

from nightrail.cli.lines import line_for
from nightrail.cli.runs import reader_of
from nightrail.cli.text import json_option, one_line, plain, print_json, run_argument
from nightrail.core import events as ev
from nightrail.core.errors import NightrailError
from nightrail.core.graph import Graph
from nightrail.journal.reader import Reader


@click.command("logs")
@run_argument
@click.argument("node", required=False)
@click.option("--full", is_flag=True, help="Show each node's whole output, not only its reply.")
@click.option("--prompts", is_flag=True, help="Show what each agent was sent, too.")
@json_option
def command(run_id: str | None, node: str | None, full: bool, prompts: bool, as_json: bool) -> None:
    """What each node said, pass by pass. A NODE may be given with no RUN."""
    if run_id and not node and run_id in _names(reader_of(None)):
        run_id, node = None, run_id
    reader = reader_of(run_id)
    if node and node not in (names := _names(reader)):
        raise NightrailError(f'the run has no node "{node}". Its nodes: {", ".join(sorted(names))}')
    events = (event for event in Reader(reader.path).events() if _concerns(event, node))
    if as_json:
        print_json([event for event in events if isinstance(event, ev.NodeEnded)])
        return
    calls = reader.path.with_name("calls")
    open_calls: dict[int, str] = {}
    for event in events:
        if not isinstance(event, ev.NodeStarted) and (line := line_for(event)):
            click.echo(line)
        if isinstance(event, ev.CallUsage):
            open_calls[event.call] = event.node
        elif isinstance(event, ev.CallFailed | ev.NodeEnded):
            open_calls.pop(event.call or 0, None)
        if isinstance(event, ev.NodeEnded):
            if prompts and event.call:
                _quote(_lines(calls / str(event.call) / "prompt"), ">")
            log = Path(event.log) if event.log else calls / f"{event.call}.log"
            _quote(_lines(log) if full and log.exists() else iter(event.reply.splitlines()), "|")
    for call, name in open_calls.items():
        click.echo(f"  so far  {one_line(name)}")
        _quote(_lines(calls / f"{call}.log"), "|")


def _names(reader: Reader) -> set[str]:
    ids = Graph.of(reader.fold().loop).steps
    return {*ids, *(name.rpartition("@")[0] or name for name in ids)}


def _concerns(event: ev.AnyEvent, node: str | None) -> bool:
    name = getattr(event, "node", None) or ""
    return node is None or isinstance(event, ev.PassStarted) or node in (name, name.rpartition("@")[0])


def _lines(path: Path) -> Iterator[str]:
    if path.is_file() and not path.is_symlink():
        with path.open(encoding="utf-8", errors="replace") as file:
            while line := file.readline(1 << 16):
                yield line.removesuffix("\n")


def _quote(lines: Iterator[str], mark: str) -> None:
    for line in lines:
        click.echo(f"    {mark} {plain(line)}")
