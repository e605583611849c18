"""The page's address, and the links to its screens."""

from urllib.parse import quote

from nightrail.backlog.database import Connection

DEFAULT_PORT = 4747
LOOPBACK = ("127.0.0.1", "localhost", "::1")


def page_url(connection: Connection) -> str:
    """Where a device reaches the page: as the last `serve` said."""
    rows = connection.query("SELECT value FROM settings WHERE key = 'url'")
    return str(rows[0][0]) if rows else f"http://127.0.0.1:{DEFAULT_PORT}"


def set_page_url(connection: Connection, url: str) -> None:
    connection.query("INSERT OR REPLACE INTO settings VALUES ('url', ?)", url.rstrip("/"))


def link(base: str, *screen: str) -> str:
    """A screen is `inbox [PROJECT ITEM]`, `runs PROJECT RUN` or `pair CODE`. Browsers send no fragment to a server."""
    return f"{base}/#/{'/'.join(quote(part, safe='') for part in screen)}"
