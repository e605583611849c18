"""A real `nightrail serve` on loopback, and a paired client of it."""

import http.client
import json
from urllib.parse import urlsplit


class Served:
    def __init__(self, sample, *args):
        self.sample, self.token = sample, None
        self.start(*args)
        self.token = self.pair("phone")

    def start(self, *args):
        self.process = self.sample.start("serve", "--json", *(args if "--port" in args else ("--port", "0", *args)))
        self.url = json.loads(self.process.stdout.readline())["url"]

    def pair(self, name):
        return self.call("POST", "/v1/devices", {"code": self.sample.json("pair", "--name", name)["code"]})[1]["token"]

    def open(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=30)
        given = {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"}
        given |= {name.replace("_", "-"): value for name, value in headers.items()}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method, path, data, {name: value for name, value in given.items() if value is not None})
        return connection.getresponse()

    def call(self, method, path, body=None, **headers):
        with self.open(method, path, body, **headers) as response:
            return response.status, json.loads(response.read() or "null")

    def get(self, path):
        status, body = self.call("GET", path)
        assert status == 200, body
        return body

    @property
    def project(self):
        return self.get("/v1/projects")[0]["id"]

    def run(self, run_id):
        return f"/v1/projects/{self.project}/runs/{run_id}"


def messages(response):
    """Each server-sent message that has data, as its fields."""
    fields = {}
    for line in response:
        name, _, value = line.decode().rstrip("\r\n").partition(": ")
        if name:
            fields[name] = value
        else:
            if "data" in fields:
                yield fields
            fields = {}
