"""One project, served to an MCP client over stdio.

The client is a model, not a person. So no tool makes a decision, and none takes a file, a check or an agent.
Each tool is a struct: its docstring and fields are what the client is shown, and what its arguments are held to.
"""

import asyncio
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Any, ClassVar

import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from msgspec import Meta, Struct

from nightrail import __version__
from nightrail.backlog.decisions import local_actor, require_human
from nightrail.core.errors import NightrailError
from nightrail.core.items import DEFAULT_PRIORITY
from nightrail.journal.encoding import encode
from nightrail.remote.mcp_input import BoundedInput
from nightrail.sdk import backlog

MOST_ARGUMENT_CHARS = 30_000  # at four bytes each, they fit in the 128 KiB that Linux allows one argument
READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
INSTRUCTIONS = (
    "nightrail drives coding agents in {root} until the project's own checks pass. Only the user can grant a path, "
    "answer a question, approve, retry or drop. When a run or an item waits for one of those, tell the user, "
    "and leave the command to them."
)

Value = dict[str, Any]
RunId = Annotated[str, Meta(max_length=200, description="A run's id, or a unique part of it.")]
Goal = Annotated[str, Meta(max_length=MOST_ARGUMENT_CHARS, description="Replaces the goal in the project's config.")]


class Tool(Struct, forbid_unknown_fields=True, rename="camel"):
    hints: ClassVar[types.ToolAnnotations] = READS

    def __post_init__(self) -> None:
        for field in msgspec.structs.fields(self):
            if isinstance(value := getattr(self, field.name), str) and "\0" in value:
                raise ValueError(f"`{field.encode_name}` holds a NUL character")


class Lint(Tool):
    """Check the project's config. `ok` is false if any finding is an error."""

    def call(self) -> Value:
        return dict(_cli("lint"))


class AddItem(Tool):
    """Add an item to the backlog, and return its id. The next night works on it, as does one that is running."""

    hints = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)

    text: Annotated[str, Meta(description="What is to be done. The first line is the title.")]
    id: Annotated[str | None, Meta(description="Its name. The default is made from the title.")] = None
    after: Annotated[list[str], Meta(description="The ids of items that must be done first.")] = []
    priority: Annotated[int, Meta(description="The lowest number goes first.")] = DEFAULT_PRIORITY

    def call(self) -> Value:
        require_human(local_actor(), "add an item")  # a worker inherits the user's MCP servers, this one too
        return {"id": backlog.add(self.text, id=self.id, after=self.after, priority=self.priority)}


class ListItems(Tool):
    """List the backlog in the order in which it is worked, with each item's state, last failure and commit."""

    def call(self) -> Value:
        return {"items": _cli("items")}


class StartRun(Tool):
    """Start the project's agents in the background, and return the run's id at once. Follow it with read_status.

    It spends money, up to the project's budget, and goes on after this connection ends. A run edits the files of
    the checkout. A night (`backlog`) leaves them alone, and lands one commit for each item on the backlog's branch.
    """

    hints = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)

    goal: Goal | None = None
    backlog: Annotated[bool, Meta(description="Start a night, which works through the backlog. Takes no goal.")] = False

    def call(self) -> Value:
        require_human(local_actor(), "start a run")  # a worker's own run would escape its budget
        if self.goal is None:
            return dict(_cli("work" if self.backlog else "run", "--detach"))
        if self.backlog:
            raise NightrailError("a night takes its goals from the backlog. Leave out `goal`, and add it with add_item")
        if not self.goal.strip():
            raise NightrailError("the goal is empty. Say what is to be done, or leave it out to use the config's")
        return dict(_cli("run", "--detach", f"--goal={self.goal}"))


class ReadStatus(Tool):
    """How a run or night stands, why it stopped, what it changed and what it cost. The default is the latest.

    `status` is running, verified, halted, parked, aborted, blocked or interrupted. Only verified is a success.
    """

    run_id: RunId | None = None

    def call(self) -> Value:
        return dict(_cli("status", "--", self.run_id or ""))


class ReadReport(Tool):
    """The report of a night: its rounds, what landed, and under `waiting` what only the user can decide.

    The default is the latest night, or the latest run if there has been no night.
    """

    run_id: RunId | None = None

    def call(self) -> Value:
        return dict(_cli("report", "--", self.run_id or ""))


TOOLS: dict[str, type[Lint | AddItem | ListItems | StartRun | ReadStatus | ReadReport]] = {
    "lint": Lint,
    "add_item": AddItem,
    "list_items": ListItems,
    "start_run": StartRun,
    "read_status": ReadStatus,
    "read_report": ReadReport,
}


def _cli(command: str, *arguments: str) -> Any:
    """What a command prints with `--json`. A client's value must follow `--`, or be joined to its flag by `=`."""
    # Files, not pipes: whatever a detached run has started may keep them open.
    with TemporaryFile() as output, TemporaryFile() as errors:
        code = subprocess.call(
            # Without -P, a click.py or nightrail/ in the project would be imported, and run outside any sandbox.
            [sys.executable, "-P", "-m", "nightrail", command, "--json", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
        )
        output.seek(0)
        errors.seek(0)
        if printed := output.read():  # whatever the code: lint exits 1 when it has errors to show
            return msgspec.json.decode(printed)
        said = errors.read().decode(errors="replace")
    message = re.split(r"^error: ", said, maxsplit=1, flags=re.MULTILINE)[-1].strip()  # warnings come before it
    raise NightrailError(message or f"nightrail {command} ended with code {code}, and gave no reason")


def _described(name: str, tool: type[Tool]) -> types.Tool:
    schema = msgspec.json.schema(tool)["$defs"][tool.__name__]
    del schema["title"], schema["description"]
    return types.Tool(name=name, description=inspect.getdoc(tool), input_schema=schema, annotations=tool.hints)


async def _list_tools(_context: object, _params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[_described(name, tool) for name, tool in TOOLS.items()])


async def _call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
    try:
        if params.name not in TOOLS:
            raise NightrailError(f'there is no tool "{params.name}". The tools are: {", ".join(TOOLS)}')
        value = await asyncio.to_thread(msgspec.convert(params.arguments or {}, TOOLS[params.name]).call)
    except (NightrailError, OSError, msgspec.ValidationError) as error:
        return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
    return types.CallToolResult(content=[types.TextContent(text=encode(value).decode())], structured_content=value)


def serve(root: Path) -> None:
    """Serve until the client closes stdin."""
    os.chdir(root)
    server: Server[Any] = Server(
        "nightrail",
        version=__version__,
        instructions=INSTRUCTIONS.format(root=root),
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
    )

    async def listen() -> None:
        async def refuse(request: int | str | None, message: str) -> None:
            error = types.ErrorData(code=types.INVALID_REQUEST, message=message)
            await outgoing.send(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request, error=error)))

        async with stdio_server(BoundedInput(sys.stdin.buffer, refuse)) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(listen())
