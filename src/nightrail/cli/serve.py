"""`serve`, `ui`, `pair` and `devices`."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

import click

from nightrail.backlog.database import Connection
from nightrail.backlog.decisions import local_actor, require_human
from nightrail.backlog.door import stamp
from nightrail.cli.text import json_option, one_line, print_json, run_argument
from nightrail.core.errors import NightrailError
from nightrail.journal import home
from nightrail.journal.lock import holding, is_held
from nightrail.push.devices import CODE_SECONDS, DESK, Devices
from nightrail.push.links import DEFAULT_PORT, LOOPBACK, link, page_url, set_page_url

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, help="0 picks a free one."
)


def _public(_context: object, _option: object, url: str | None) -> str | None:
    with suppress(ValueError):
        parts = urlsplit(url or "")
        if url is None or (
            parts.scheme in ("http", "https")
            and parts.hostname
            and f"{parts.scheme}://{parts.netloc}" == url.rstrip("/")
        ):
            return url and url.rstrip("/")
    raise click.BadParameter("give a scheme and a host, and no path, such as https://desk.example.ts.net")


def _serve(host: str, port: int, public: str | None, listening: Callable[[str], None]) -> None:
    from nightrail.push.outbox import kick
    from nightrail.remote import server
    from nightrail.remote.services import Services

    if host not in LOOPBACK and not public:
        raise NightrailError(
            "beyond loopback, tokens travel unencrypted. If you mean that, give the address to use: --url"
        )
    services = Services()
    record = home.state_home() / "server"
    with (
        holding(record, "a server is running already. Open it with: nightrail ui"),
        server.listen(host, port) as listener,
    ):
        name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        local = f"http://{name}:{listener.getsockname()[1]}"
        record.write_text(local)
        set_page_url(services.connection, public or local)
        kick()
        listening(local)
        sys.stdout.flush()
        server.serve(listener, services, public)


@click.command("serve")
@port_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--url", callback=_public, help="The address at which a phone reaches it, for links and the Host check.")
@json_option
def command(port: int, host: str, url: str | None, as_json: bool) -> None:
    """Serve the page and the API, for every project on this machine."""

    def listening(local: str) -> None:
        print_json({"url": local}) if as_json else click.echo(
            f"Serving {url or local}\nSign in here: nightrail ui\nPair a phone: nightrail pair --name NAME"
        )

    _serve(host, port, url, listening)


@click.command()
@run_argument
@port_option
@click.option("--no-open", is_flag=True, help="Only print the link.")
@json_option
def ui(run_id: str | None, port: int, no_open: bool, as_json: bool) -> None:
    """Open the page, signed in. If no server is running, be one."""
    from nightrail.cli.runs import project_root

    require_human(local_actor(), "sign in")
    root = project_root()
    screen = ["runs", home.project_id(root), home.find_run(root, run_id).name] if run_id else []

    def show(base: str) -> None:
        import threading
        import webbrowser

        with Connection() as connection:
            url = link(base, "pair", Devices(connection).offer(DESK).code, *screen)
        print_json({"url": url}) if as_json else click.echo(f"This link signs in once: {url}")
        if not no_open:
            threading.Thread(target=webbrowser.open, args=[url]).start()  # a text browser would block the server

    record = home.state_home() / "server"
    if is_held(record):
        show(record.read_text())
        return
    with Connection() as connection:
        last = page_url(connection)  # a phone's links must go on working
    _serve("127.0.0.1", port, None if urlsplit(last).hostname in LOOPBACK else last, show)


@click.command()
@click.option("--name", required=True, help="The device's name. Its grants are signed human:NAME.")
@json_option
def pair(name: str, as_json: bool) -> None:
    """Show a code that signs one device in. It works once, for ten minutes."""
    require_human(local_actor(), "pair a device")
    with Connection() as connection:
        offer, base = Devices(connection).offer(name), page_url(connection)
        if name != DESK and any(each.device_id == name and each.push for each in Devices(connection).listed()):
            click.echo(f'warning: pairing "{name}" again ends its pushes, until you set them up again', err=True)
    url = link(base, "pair", offer.code)
    if as_json:
        print_json({"code": offer.code, "url": url, "expiresAt": stamp(offer.expires)})
        return
    import segno

    segno.make(url, error="l").terminal(compact=True, border=2)
    grouped = "-".join(offer.code[start : start + 4] for start in range(0, len(offer.code), 4))
    click.echo(f"Scan this, or open {base} and type {grouped}. It works once, for {CODE_SECONDS // 60} minutes.")
    if not is_held(home.state_home() / "server"):
        click.echo("No server is running. Start one first, then pair again: nightrail serve")
    elif urlsplit(base).hostname in LOOPBACK:
        click.echo("Only this machine can reach that address. For a phone, serve with --url: see docs/server.md")


@click.command()
@click.option("--revoke", metavar="NAME", help="Sign this device out.")
@json_option
def devices(revoke: str | None, as_json: bool) -> None:
    """List the paired devices, or revoke one."""
    from nightrail.push.listing import listing

    if revoke:
        require_human(local_actor(), "revoke a device")
    with Connection() as connection:
        if revoke:
            Devices(connection).revoke(revoke)
        rows = listing(connection)
    if as_json:
        print_json(rows)
        return
    for row in rows:
        pushes = (
            f"pushes fail: {one_line(row.trouble)}" if row.trouble else "gets pushes" if row.pushes else "no push URL"
        )
        click.echo(
            f"{row.device_id}  paired {time.strftime('%Y-%m-%d', time.localtime(row.paired_at / 1000))}  {pushes}"
        )
    if not rows:
        click.echo("No device is paired. Pair one: nightrail pair --name NAME")
