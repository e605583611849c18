"""The connection to Temporal, and messages of any size over it."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, msgpack
from temporalio.client import Client, WorkflowHandle
from temporalio.common import WorkflowIDReusePolicy
from temporalio.envconfig import ClientConfigProfile
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError

from nightrail.cluster.flows import Call
from nightrail.core.errors import ConfigError, NightrailError

CONNECT_SECONDS = 6
PIECE_BYTES = 480_000  # Temporal warns of a payload over 512 KB, and refuses one over 2 MB
SHELF = "nightrail-pieces"  # nobody polls it: a piece is the input of a workflow that never runs
SHELF_LIFE = timedelta(days=7)
CALL_TASK_TIMEOUT = timedelta(seconds=4)  # how soon a call is given again after its coordinator was killed
CREDENTIALS = re.compile(r"TEMPORAL_(API_KEY|CODEC_AUTH|TLS_CLIENT_KEY_\w+|GRPC_META_\w+)")


class Parcel(Struct, array_like=True):
    first: bytes
    rest: list[str]  # the workflows that hold the other pieces


class Settings(NamedTuple):
    address: str
    profile: ClientConfigProfile
    files: list[Path]  # those that may hold credentials


@contextmanager
def settings_for(address: str) -> Iterator[Settings]:
    """The SDK's own configuration. Meanwhile its credentials are out of the environment, which agents inherit."""
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}", address):
        raise ConfigError(f'--temporal takes HOST:PORT, such as localhost:7233, and not "{address}"')
    try:
        profile = ClientConfigProfile.load()
    except RuntimeError as error:
        raise ConfigError(f"Temporal's configuration cannot be read: {error}") from None
    folders = (os.environ.get("XDG_CONFIG_HOME"), "~/.config", "~/Library/Application Support")
    files = [os.environ.get("TEMPORAL_CONFIG_FILE"), *(f"{each}/temporalio" for each in folders if each)]
    key = profile.tls and profile.tls.client_private_key
    places = [Path(each).expanduser().resolve() for each in files if each] + ([key] if isinstance(key, Path) else [])
    taken = {name: os.environ.pop(name) for name in list(os.environ) if CREDENTIALS.fullmatch(name)}
    try:
        yield Settings(address, profile, places)
    finally:
        os.environ.update(taken)


class Link:
    def __init__(self, client: Client, address: str) -> None:
        self.client, self.address = client, address

    @classmethod
    async def connect(cls, settings: Settings, identity: str) -> "Link":
        # The SDK logs each retry of each poll. We say once that the server is away.
        quiet = Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(TelemetryFilter("OFF", "OFF"))))
        try:
            options: dict[str, Any] = {**settings.profile.to_client_connect_config(), "target_host": settings.address}
            async with asyncio.timeout(CONNECT_SECONDS):
                client = await Client.connect(**options, identity=identity, runtime=quiet)
                await cls(client, settings.address).check()
        except (RuntimeError, ValueError, OSError, RPCError) as error:
            causes = re.findall(r'message: "([^"]+)"|error: (\w[\w(]+\w)', str(error))
            cause = "".join(causes[-1]) if causes else str(error) or f"no answer in {CONNECT_SECONDS} s"
            raise NightrailError(
                f"cannot use the Temporal server at {settings.address}: {cause[:300]}. "
                "Check the address, and the namespace, TLS and API key in the TEMPORAL_ variables."
            ) from None
        return cls(client, settings.address)

    async def check(self) -> None:
        """Raises RPCError unless the server answers, knows the namespace and lets us use it."""
        from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest

        request = DescribeNamespaceRequest(namespace=self.client.namespace)
        await self.client.workflow_service.describe_namespace(request, timeout=timedelta(seconds=CONNECT_SECONDS))

    async def wrap(self, message: object) -> bytes:
        content, name = msgpack.encode(message), f"nightrail-piece-{os.urandom(12).hex()}"
        rest = {f"{name}-{start}": start for start in range(PIECE_BYTES, len(content), PIECE_BYTES)}
        for piece, start in rest.items():
            await self.client.start_workflow(
                "nightrail.piece",
                content[start : start + PIECE_BYTES],
                id=piece,
                task_queue=SHELF,
                execution_timeout=SHELF_LIFE,
            )
        return msgpack.encode(Parcel(content[:PIECE_BYTES], list(rest)))

    async def unwrap(self, wrapped: bytes, kind: Any) -> Any:
        parcel = msgpack.decode(wrapped, type=Parcel)
        content = bytearray(parcel.first)
        for piece in map(self.client.get_workflow_handle, parcel.rest):
            started = await anext(piece.fetch_history_events(page_size=1))
            content += started.workflow_execution_started_event_attributes.input.payloads[0].data
            with suppress(RPCError):  # it has been read before
                await piece.terminate()
        return msgpack.decode(content, type=kind)

    async def ping(self, desk: str, lifetime: timedelta) -> None:
        await (await self.call(desk, f"{desk}-{os.urandom(6).hex()}", None, lifetime)).result()

    async def call(
        self, desk: str, name: str, message: object, lifetime: timedelta = SHELF_LIFE
    ) -> WorkflowHandle[Any, bytes]:
        """Once this returns, the server has the message. Sending a `name` again sends nothing."""
        with suppress(WorkflowAlreadyStartedError):
            await self.client.start_workflow(
                Call.run,
                await self.wrap(message),
                id=name,
                task_queue=desk,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                execution_timeout=lifetime,
                task_timeout=CALL_TASK_TIMEOUT,
            )
        return self.client.get_workflow_handle_for(Call.run, name)
