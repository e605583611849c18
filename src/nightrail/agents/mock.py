"""Agents that call no model: `mock` for trying a config, and a scripted one for tests."""

import re
import threading
from collections.abc import Iterable

from msgspec import Struct, field

from nightrail.agents.base import Reply, Request, Watch
from nightrail.core.errors import Fault
from nightrail.core.usage import NO_USAGE, Usage


class AgreeableAdapter:
    """Passes every review, echoes any other prompt, and touches no file."""

    def call(self, request: Request, watch: Watch) -> Reply:
        if request.read_only and "VERDICT:" in request.prompt:
            text = "VERDICT: pass\nSCORE: 1\nEVIDENCE: the mock adapter passes everything"
        else:
            text = "[mock] " + request.prompt.partition("\n")[0][:100]
        watch.output(text + "\n")
        return Reply(text=text)


class Step(Struct, frozen=True):
    """One scripted call."""

    output: str = ""
    match: str | None = None  # a regular expression that the prompt must contain
    files: dict[str, str] = field(default_factory=dict)  # to write, by path from the workspace
    usage: Usage = NO_USAGE
    fault: Fault | None = None


class MockAdapter:
    """Each call uses up the first step that fits its prompt. A string is a step with only an output."""

    def __init__(self, steps: Iterable[Step | str]) -> None:
        self.steps = [Step(step) if isinstance(step, str) else step for step in steps]
        self.requests: list[Request] = []
        self._lock = threading.Lock()

    def call(self, request: Request, watch: Watch) -> Reply:
        with self._lock:
            self.requests.append(request)
            step = next((step for step in self.steps if re.search(step.match or "", request.prompt)), None)
            if step is None:
                return Reply(fault=Fault("config", "MockAdapter has no step left that fits this prompt. Add one"))
            self.steps.remove(step)
        for name, text in step.files.items():
            path = request.cwd / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        watch.output(step.output)
        watch.spent(step.usage)
        return Reply(text="" if step.fault else step.output, usage=step.usage, fault=step.fault)


ADAPTER = AgreeableAdapter()
