"""What `serve` costs: when idle, to an event on its way, and to a night that many streams follow.

python benchmarks/server.py
"""

import http.client
import json
import statistics
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from bench import Bench
from compare import night

NIGHTRAIL = [str(Path(sys.executable).with_name("nightrail"))]
ITEMS, STREAMS, IDLE_SECONDS = 24, 100, 10


class Client:
    def __init__(self, bench, url):
        self.host, self.token = urlsplit(url).netloc, ""
        pair = subprocess.check_output([*NIGHTRAIL, "pair", "--name", "bench", "--json"], env=bench.env, cwd=bench.root)
        self.token = json.load(self.open("/v1/devices", {"code": json.loads(pair)["code"]}))["token"]

    def open(self, path, body=None):
        connection = http.client.HTTPConnection(self.host)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        return connection.getresponse()


@contextmanager
def serving(bench):
    command = [*NIGHTRAIL, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, env=bench.env, cwd=bench.root, stdout=subprocess.PIPE) as server:
        try:
            yield Client(bench, json.loads(server.stdout.readline())["url"]), psutil.Process(server.pid)
        finally:
            server.terminate()


def follow_the_night(bench, client, delays):
    """Open the streams as soon as the night has a journal, and note how old each event is when it arrives."""

    def listen(response, opened):
        for line in response:
            if line.startswith(b"data: ") and (written := json.loads(line[6:])["ts"] / 1000) > opened:
                delays.append(time.time() - written)

    while not (journals := [path for path in bench.home.rglob("journal.jsonl") if path.parent.name.count("-") == 1]):
        time.sleep(0.05)
    run = journals[0].parent
    streams = [client.open(f"/v1/projects/{run.parent.name}/runs/{run.name}/events") for _ in range(STREAMS)]
    threading.Thread(target=listen, args=(streams[0], time.time()), daemon=True).start()
    return streams


def timed_night(followed):
    delays, streams = [], []
    with Bench(NIGHTRAIL, is_nightrail=True) as bench, serving(bench) as (client, _):
        if followed:
            threading.Thread(target=lambda: streams.extend(follow_the_night(bench, client, delays))).start()
        seconds = night(bench, ITEMS, agent="sleep 1")["seconds"]
        assert len(streams) == (STREAMS if followed else 0)
        return seconds, delays


def idle_share(pages):
    with Bench(NIGHTRAIL, is_nightrail=True) as bench, serving(bench) as (client, server):
        streams = [client.open("/v1/events") for _ in range(pages)]
        time.sleep(1)
        share = server.cpu_percent(IDLE_SECONDS)
        assert all(stream.status == 200 for stream in streams)
        return share


def main():
    print(f"idle: {idle_share(0):.1f}% of a core, and {idle_share(STREAMS):.1f}% with {STREAMS} pages open")
    (alone, _), (followed, delays) = timed_night(False), timed_night(True)
    print(f"a night of {ITEMS} items: {alone:.2f} s, and {followed:.2f} s with {STREAMS} streams")
    print(f"an event's delay: median {statistics.median(delays) * 1000:.0f} ms, most {max(delays) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
