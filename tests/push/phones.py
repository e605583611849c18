"""Shared by the tests of pushes: devices, and services on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.request import Request, urlopen

import psutil
from sample import wait_for

from nightrail.backlog.database import Connection
from nightrail.journal.home import state_home
from nightrail.push import outbox, settings
from nightrail.push.devices import Device, Devices, Notify
from nightrail.push.message import Push

PASSWORD, TOKEN = "p@ss/word", "tk_" + "a1" * 14 + "b"


def pair(url, name="phone", **notify):
    with Connection() as connection:
        devices = Devices(connection)
        if name not in [each.device_id for each in devices.listed()]:
            devices.pair(devices.offer(name).code)
        return settings.apply(connection, Device(name, 0, url, Notify(**notify)))


def post(title="title", kind="ended", body="body", **more):
    with Connection() as connection:
        outbox.post(connection, Push(kind, title, body, ("inbox",), **more), Devices(connection).listed())


def query(sql):
    with Connection() as connection:
        return connection.query(sql)


def trouble():
    with Connection() as connection:
        return outbox.trouble(connection)


def drained():
    wait_for(lambda: not query("SELECT 1 FROM outbox WHERE due IS NOT NULL"))


def senders():
    found = []
    for process in psutil.process_iter(["cmdline"]):
        try:
            if "nightrail.push.sender" in (process.info["cmdline"] or ()):
                found += [process] if process.environ().get("NIGHTRAIL_HOME") == str(state_home()) else []
        except psutil.Error:
            pass
    return found


def quiet_now():
    """Settings under which it is quiet for another hour, and when that ends."""
    now = int(time.time() // 60) * 60
    hours = "-".join(time.strftime("%H:%M", time.gmtime(now + shift)) for shift in (-3600, 3600))
    return {"quiet_hours": hours, "timezone": "UTC"}, now + 3600


def published(url, scheduled=False):
    """What a real ntfy holds for a topic."""
    with urlopen(Request(f"{url}/json?poll=1{'&scheduled=1' if scheduled else ''}"), timeout=10) as answer:
        return [json.loads(line) for line in answer]


class Listener(ThreadingHTTPServer):
    """Answers with `status`, once `open` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.place = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.place}/behind/secret-topic"
        self.status, self.requests, self.open = 200, [], threading.Event()
        self.open.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def titles(self):
        return [each.headers["X-Title"] for each in self.requests if each.status == 200]

    def handle_error(self, *_):
        pass  # a sender that has stopped waiting

    def close(self):
        self.open.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(), self.server.status
        self.server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body, status=status))
        self.server.open.wait()
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
