"""TLS and an API key, as the SDK's own configuration gives them. The dev server has neither, so a proxy stands before it."""

import asyncio
import ssl
import subprocess
import threading

import pytest
from backlog.nights import BRANCH, add, outcomes
from cluster.fleet import free_port
from hpack.huffman import HuffmanEncoder
from hpack.huffman_constants import REQUEST_CODES, REQUEST_CODES_LENGTH

KEY = "made-up-key-4711"


def certify(folder):
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    signed = [
        "-CA",
        "ca.pem",
        "-CAkey",
        "ca.key",
        "-addext",
        "subjectAltName=DNS:localhost",
        "-addext",
        "basicConstraints=CA:FALSE",
    ]
    for name, more in (("ca", []), ("server", signed), ("client", signed)):
        argv = [*new, "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *more]
        subprocess.run(argv, cwd=folder, check=True, capture_output=True)


@pytest.fixture
def heard(fleet):
    """What clients send through the proxy, which demands a certificate of them."""
    certify(fleet.folder)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=fleet.folder / "ca.pem")
    context.load_cert_chain(fleet.folder / "server.pem", fleet.folder / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    sent, port, ready, done = bytearray(), free_port(), threading.Event(), threading.Event()

    async def relay(reader, writer, keep):
        while chunk := await reader.read(1 << 16):
            keep += chunk
            writer.write(chunk)
        writer.close()

    async def connect(reader, writer):
        up, down = await asyncio.open_connection("127.0.0.1", fleet.port)
        await asyncio.gather(relay(reader, down, sent), relay(up, writer, bytearray()), return_exceptions=True)

    async def serve():
        server = await asyncio.start_server(connect, "127.0.0.1", port, ssl=context)
        ready.set()
        await asyncio.to_thread(done.wait)
        server.close()

    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
    ready.wait()
    fleet.address = f"localhost:{port}"
    yield sent
    done.set()


def test_a_night_over_mutual_tls_with_a_key_that_agents_cannot_read(p, fleet, heard):
    folder = fleet.folder
    p.simple(f'cat {folder}/temporal.toml {folder}/client.key > seen; echo "[$TEMPORAL_API_KEY]" >> seen')
    add(p, "a")
    p.env["TEMPORAL_API_KEY"] = KEY
    refused = p.cli("work", "--temporal", fleet.address)
    assert (refused.returncode, "UnknownIssuer" in refused.stderr) == (1, True), refused.stderr
    paths = f'server_ca_cert_path = "{folder}/ca.pem"\nclient_cert_path = "{folder}/client.pem"\nclient_key_path = "{folder}/client.key"'
    (folder / "temporal.toml").write_text(f"[profile.default.tls]\n{paths}\n")
    p.env["TEMPORAL_CONFIG_FILE"] = str(folder / "temporal.toml")
    fleet.worker("one")
    assert outcomes(fleet.work()) == [("a", "committed")]
    assert p.git("show", f"{BRANCH}:seen") == "[]\n"
    assert HuffmanEncoder(REQUEST_CODES, REQUEST_CODES_LENGTH).encode(f"Bearer {KEY}".encode()) in heard
    p.env["TEMPORAL_NAMESPACE"] = "absent"
    assert "Namespace absent is not found" in p.cli("work", "--temporal", fleet.address).stderr
