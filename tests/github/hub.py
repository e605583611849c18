"""A stand-in for GitHub: a bare repository, and enough of the API for the real `gh`, which has no network."""

import json
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qs, urlsplit

from real_clis.bench import NAMESPACE, TOOLS, namespace_fault, unavailable
from sample import NIGHTRAIL

HOST = "github.localhost"  # to this one, gh speaks plain HTTP
SITE = f"http://{HOST}/acme/shop"
TOKEN = "made-up-token"


def tool(name):
    if not (path := TOOLS / "github/bin" / name).exists():
        unavailable(f"{name} is not installed: run scripts/install-conda-tools")
    return path


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = json.loads(self.read_body() or "null")
        known = self.headers.get("Authorization", "").endswith(TOKEN)
        status, value = (
            self.server.hub.answer(self.command, self.path, body) if known else (401, {"message": "Bad credentials"})
        )
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = answer

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_):
        pass


class Hub:
    def __init__(self, p):
        gh = tool("gh")
        if fault := namespace_fault():
            unavailable(f"cannot make a network namespace: {fault}")
        self.p, self.bare = p, p.root.parent / "acme/shop.git"
        self.issues, self.pulls, self.refusal = {}, [], None
        self._folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        socket = Path(self._folder.name, "api")
        self._server = ThreadingUnixStreamServer(str(socket), Handler)
        self._server.hub = self
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        (p.home / ".config/gh").mkdir(parents=True)
        (p.home / ".config/gh/config.yml").write_text(f'version: "1"\nhttp_unix_socket: {socket}\n')
        (ssh := p.out / "ssh").write_text(f'for last; do :; done; cd "{p.root.parent}" && exec sh -c "$last"\n')
        p.env |= {
            "PATH": f"{gh.parent}:{p.env['PATH']}",
            "GH_HOST": HOST,
            "GH_TOKEN": TOKEN,
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "false",
            "GIT_SSH_COMMAND": f"sh {ssh}",
            "GIT_SSH_VARIANT": "simple",
        }
        p.git("init", "-q", "--bare", "-b", "main", str(self.bare))
        p.git("remote", "add", "origin", f"git@{HOST}:acme/shop.git")

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self._folder.cleanup()

    def git(self, *args):
        return self.p.git("--git-dir", str(self.bare), *args).strip()

    def publish(self):
        self.p.git("push", "-q", "-u", "origin", "HEAD")

    def branches(self):
        return self.git("branch", "--format=%(refname:short)").split()

    def cli(self, *args):
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run([*NAMESPACE, *NIGHTRAIL, *args], cwd=self.p.root, env=self.p.env, timeout=120, **streams)
        print(done.stderr)
        return done

    def json(self, *args, code=0):
        done = self.cli(*args, "--json")
        assert done.returncode == code
        return json.loads(done.stdout)

    def answer(self, method, target, body):
        address = urlsplit(target)
        if address.path == "/graphql":
            return 200, self._query(body)
        assert address.path.startswith("/repos/acme/shop/pulls")
        if method == "GET":
            [head] = parse_qs(address.query)["head"]
            return 200, [self._shown(each) for each in self.pulls if f"acme:{each['head']}" == head]
        if self.refusal:
            return 403, {"message": self.refusal}
        if method == "PATCH":
            pull = self.pulls[int(address.path.rpartition("/")[2]) - 1]
            pull.update(body)
            return 200, self._shown(pull)
        assert {body["head"], body["base"]} <= set(self.branches()) and body["title"].strip()
        self.pulls.append({**body, "number": len(self.pulls) + 1, "state": "open"})
        return 201, self._shown(self.pulls[-1])

    def _shown(self, pull):
        refs = {
            "base": {"ref": pull["base"]},
            "head": {"sha": pull.get("closed_at_sha") or self.git("rev-parse", pull["head"])},
        }
        return pull | refs | {"html_url": f"{SITE}/pull/{pull['number']}"}

    def _query(self, body):
        asked = body["variables"]
        if (asked["owner"], asked.get("name") or asked["repo"]) != ("acme", "shop"):
            return {"errors": [{"type": "NOT_FOUND", "message": "Could not resolve to a Repository"}]}
        if "number" not in asked:
            return {
                "data": {
                    "repository": {"url": SITE, "nameWithOwner": "acme/shop", "defaultBranchRef": {"name": "main"}}
                }
            }
        if (number := asked["number"]) not in self.issues:
            return {
                "errors": [
                    {"type": "NOT_FOUND", "message": f"Could not resolve to an issue with the number of {number}"}
                ]
            }
        issue = {"__typename": "Issue", "number": number, "state": "OPEN", "url": f"{SITE}/issues/{number}"}
        return {"data": {"repository": {"hasIssuesEnabled": True, "issue": issue | self.issues[number]}}}
