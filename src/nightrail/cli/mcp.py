"""`mcp`."""

from importlib.util import find_spec

import click

from nightrail.core.errors import NightrailError
from nightrail.core.extras import how_to_install


@click.command("mcp")
def command() -> None:
    """Serve this project to an MCP client, over stdin and stdout. It cannot grant or approve."""
    from nightrail.cli.runs import project_root

    if not find_spec("mcp_types"):  # it comes with the SDK from 2.0 on, so this finds an older SDK too
        raise NightrailError(f"the MCP server needs the MCP SDK, version 2 or later. {how_to_install('mcp')}")
    from nightrail.remote.mcp_server import serve

    serve(project_root())
