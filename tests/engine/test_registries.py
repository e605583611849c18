"""Every registry here is on the loopback, and pip and npm see nothing of the real environment."""

import base64
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from nightrail.core.dependencies import Dependency
from nightrail.engine.python_index import PythonIndexes
from nightrail.engine.registries import look_up

NPM, NODE = shutil.which("npm"), shutil.which("node")
needs_npm = pytest.mark.skipif(not (NPM and NODE), reason="npm is not installed")
# pip still reads the system's config, so this overrides each key of it that could lead to another host.
PIP_CONF = "[install]\nindex-url = {}\nextra-index-url =\nproxy =\nno-index = false\n"
LOGIN = "Basic " + base64.b64encode(b"me:hunter2").decode()


def ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


def simple(*ages):
    return {"files": [{"upload-time": ago(days)} for days in ages]}


def packument(name, days):
    version = {"1.0.0": {"name": name, "version": "1.0.0"}}
    return {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": version, "time": {"created": ago(days)}}


@pytest.fixture
def registry():
    servers = []

    def start(pages, authorization=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                page = pages.get(self.path, 404) if self.headers["Authorization"] == authorization else 401
                body = (page if isinstance(page, str) else json.dumps({} if isinstance(page, int) else page)).encode()
                self.send_response(page if isinstance(page, int) else 200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                """Keeps the test output quiet."""

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return f"127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def refusing():
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unlistened.getsockname()[1]}"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch, refusing):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for folder in ("home", "bin", "project"):
        (tmp_path / folder).mkdir()
    for program in filter(None, (NPM, NODE)):
        (tmp_path / "bin" / Path(program).name).symlink_to(program)
    (tmp_path / "pip.conf").write_text(PIP_CONF.format(f"http://{refusing}/simple"))
    (tmp_path / "home/.npmrc").write_text(f"registry=http://{refusing}/\n")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("npm_config_globalconfig", str(tmp_path / "none"))
    return tmp_path / "project"


def statuses(ecosystem, names, root, **more):
    manifest = "package.json" if ecosystem == "npm" else "requirements.txt"
    lookups = look_up([Dependency(ecosystem, name, manifest) for name in names], root, **more)
    assert [lookup.dependency.name for lookup in lookups] == names
    assert not any("hunter2" in lookup.detail for lookup in lookups)
    return [lookup.status for lookup in lookups]


def test_pips_indexes_with_their_logins(root, registry, tmp_path, monkeypatch):
    pages = {"/simple/old/": simple(1, 91), "/simple/new/": simple(89), "/simple/broken/": 503}
    pages |= {"/simple/html/": "<a>", "/simple/dated/": "<a>"}
    pages["/pypi/dated/json"] = {"releases": {"1": [{"upload_time_iso_8601": ago(2)}]}}
    main, extra = registry(pages, LOGIN), registry({"/private/": simple(400)}, LOGIN)
    (tmp_path / "pip.conf").write_text(PIP_CONF.format(f"http://me:hunter2@{main}/simple/"))
    (tmp_path / "home/.netrc").write_text("machine 127.0.0.1 login me password hunter2\n")
    (tmp_path / "home/.netrc").chmod(0o600)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://{extra}")
    wanted = {"old": "found", "new": "young", "html": "found", "dated": "young", "private": "found"}
    wanted |= {"nope": "missing", "old/?": "missing", "broken": "unreachable"}
    assert statuses("pypi", list(wanted), root) == list(wanted.values())


def test_an_index_that_is_down_or_refuses_proves_nothing(root, registry, refusing, monkeypatch):
    for host in (refusing, registry({}, "Basic other")):
        monkeypatch.setenv("PIP_INDEX_URL", f"http://{registry({})}/simple")
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://me:hunter2@{host}/simple")
        assert statuses("pypi", ["a"], root) == ["unreachable"]


def test_only_an_index_named_at_the_start_counts_and_the_projects_pip_is_not_run(root, registry, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{registry({})}/simple")
    requirements = f"--extra-index-url http://{registry({'/a/': simple(400)})}\na\n".encode()
    (root / "requirements.txt").write_bytes(requirements)
    (root / "pip").write_text(f"#!/bin/sh\n: > '{root}/ran'\n")
    (root / "pip").chmod(0o755)
    monkeypatch.setenv("PATH", str(root))
    assert statuses("pypi", ["a"], root, before={"requirements.txt": b""}.get) == ["missing"]
    assert statuses("pypi", ["a"], root, before={"requirements.txt": requirements}.get) == ["found"]
    assert not (root / "ran").exists()


def test_the_default_index_is_read_from_pips_help(refusing):
    def pip(*arguments):
        command = [sys.executable, "-m", "pip", *arguments]
        environment = os.environ | {"COLUMNS": "1000"}
        return "" if "config" in arguments else subprocess.check_output(command, env=environment, text=True)

    assert PythonIndexes(pip).urls(b"") == [f"http://{refusing}/simple"]


@needs_npm
def test_npms_registries_with_their_scopes_and_tokens(root, registry, tmp_path):
    main = registry({"/old": packument("old", 400), "/broken": 500})
    scoped = registry({"/@me%2fnew": packument("@me/new", 3)}, "Bearer hunter2")
    (tmp_path / "home/.npmrc").write_text(f"registry=http://{main}/\n//{scoped}/:_authToken=hunter2\n")
    before = {".npmrc": f"@me:registry=http://{scoped}/\n".encode()}.get
    wanted = {"old": "found", "@me/new": "young", "nope": "missing", "broken": "unreachable"}
    wanted |= dict.fromkeys(["--version", "../a", "me/repo", "a b;c"], "missing")
    assert statuses("npm", list(wanted), root, before=before) == list(wanted.values())


@needs_npm
def test_an_npmrc_that_the_agent_wrote_does_not_decide(root, registry):
    started_at = time.time() - 1
    (root / ".npmrc").write_text(f"registry=http://{registry({'/a': packument('a', 400)})}/\n")
    assert statuses("npm", ["a"], root, started_at=started_at) == ["unreachable"]
    assert statuses("npm", ["a"], root, started_at=time.time() + 1) == ["found"]


def test_a_missing_npm_is_reported(root, monkeypatch):
    monkeypatch.setenv("PATH", str(root.parent / "home"))
    (lookup,) = look_up([Dependency("npm", "a", "package.json")], root)
    assert (lookup.status, "npm is not installed" in lookup.detail) == ("unreachable", True)
