"""Makes the adapter calls that a JSON file describes, and prints the replies. Runs inside the namespace."""

import json
import os
import sys
import tempfile
from pathlib import Path

import msgspec

from nightrail.agents.base import Request
from nightrail.agents.registry import get_adapter
from nightrail.core.loop import Agent
from nightrail.workspace.jail import Jail


class Watch:
    def __init__(self, log, stop_file, stop_at_request):
        self.log, self.stop_file, self.stop_at_request, self.tokens = log, stop_file, stop_at_request, 0

    def output(self, text):
        sys.stderr.write(text)

    def spent(self, usage):
        self.tokens = usage.tokens

    def stopped(self):
        if self.stop_at_request:
            return self.log.read_bytes().count(b"\n") >= self.stop_at_request
        # Only once usage has come, which shows that it is reported live.
        return bool(self.stop_file and self.tokens and Path(self.stop_file).exists())


def main(path):
    plan = json.loads(path.read_text())
    agent = msgspec.convert(plan["agent"], Agent)
    replies, session = [], None
    for fields in plan["requests"]:
        watch = Watch(path.with_name("requests.jsonl"), fields.pop("stop_file", None), fields.pop("stop_at_request", 0))
        prompt, folder = fields.pop("prompt", "Make the greeting new."), Path(tempfile.mkdtemp(dir=path.parent))
        (folder / "prompt").write_text(prompt)
        fields["readable"] = tuple(map(Path, fields.get("readable", ())))
        if os.environ["NIGHTRAIL_SANDBOX"] == "required":
            fields["jail"] = Jail(project=Path.cwd(), folder=Path.cwd(), writable=(folder,))
        request = Request(agent=agent, prompt=prompt, cwd=Path.cwd(), folder=folder, session=session, **fields)
        reply = get_adapter(agent.adapter).call(request, watch)
        replies.append(reply)
        session = reply.session
    sys.stdout.buffer.write(msgspec.json.encode([msgspec.structs.replace(each, session=None) for each in replies]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
