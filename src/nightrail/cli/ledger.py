"""`ledger`."""

import time
from pathlib import Path

import click

from nightrail.cli.text import badge, json_option, one_line, plain, print_json
from nightrail.core.errors import NotFound
from nightrail.journal.ledger import Entry, read_chain


@click.command("ledger")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option("--verify", is_flag=True, help="Say only whether the chain is whole.")
@json_option
def command(file: Path | None, verify: bool, as_json: bool) -> int:
    """Show the record of verdicts, and check its chain of hashes. FILE is a ledger."""
    path = file or _own_ledger()
    chain = read_chain(path.read_bytes() if path.is_file() else b"")
    if not (chain.entries or chain.broken):
        raise NotFound(f"there is no ledger entry in {path}. To keep a ledger, put `ledger: true` in the config.")
    if as_json:
        summary = {"file": str(path), "ok": not chain.broken, "count": len(chain.entries), "broken": chain.broken}
        print_json(
            summary | {"head": None if chain.broken else chain.head} | ({} if verify else {"entries": chain.entries})
        )
    elif not verify:
        click.echo("".join(f"{_row(entry)}\n" for entry in chain.entries))
    if chain.broken:
        click.echo(plain(f"{path}:{chain.broken.entry}: the ledger is broken: {chain.broken}"), err=as_json)
        return 2
    click.echo(plain(f"{path} is whole, up to entry {len(chain.entries)}, head {chain.head}"), err=as_json)
    return 0


def _own_ledger() -> Path:
    from nightrail.config.find import find_project
    from nightrail.config.load import load
    from nightrail.journal.ledger_file import ledger_path

    root, config = find_project(Path.cwd())
    return ledger_path(root, (config and load(config).loop.ledger) or True)


def _row(entry: Entry) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(min(max(entry.ts, 0), 10**14) / 1000))
    subject = (
        "/".join(filter(None, [entry.item, entry.node]))
        if entry.kind == "verdict"
        else f"{entry.kind} {entry.item or ''}"
    )
    judged = f"commit {entry.commit[:10]}" if entry.commit else f"tree {entry.tree[:10]}" if entry.tree else ""
    who = f"{entry.adapter} {entry.model or ''}" if entry.adapter else ""
    cells = [one_line(cell, 80) for cell in (subject, judged, who, entry.evidence)]
    head = f"{entry.seq:>4}  {when}  {one_line(entry.run_id)}  {badge(one_line(entry.status), 9)}"
    return "  ".join(filter(None, [head, *cells]))
