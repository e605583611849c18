"""One node at work: what it is given, and what it gives back."""

import threading
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, field

from nightrail.core.errors import Fault
from nightrail.core.graph import Step
from nightrail.core.usage import NO_USAGE, Usage
from nightrail.core.verdict import Verdict
from nightrail.workspace.jail import Jail


class Outcome(Struct, kw_only=True):
    reply: str = ""
    verdict: Verdict | None = None
    signature: str = ""
    exit_code: int | None = None
    agent: str | None = None
    call: int | None = None
    usage: Usage = NO_USAGE
    denied: tuple[str, ...] = ()
    log: str | None = None
    void: str = ""

    @classmethod
    def failed(cls, fault: Fault) -> "Outcome":
        return cls(verdict=Verdict.error(fault))


class Job(Struct, kw_only=True):
    step: Step
    tree: str
    cwd: Path
    jail: Jail | None = None
    env: dict[str, str] = field(default_factory=dict)
    env_file_changed: bool = False
    command: str = ""  # a check's, as it is to be run where it is
    prompt: str = ""
    key: str = ""
    contenders: Callable[[], int] = lambda: 1  # how many agents may run at once with it, itself included
    cancel: threading.Event = field(default_factory=threading.Event)
