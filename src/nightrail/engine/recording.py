"""An earlier run's answers, for `replay`."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator

from msgspec import structs

from nightrail.core.events import AnyEvent, NodeEnded, RunStarted, TreeChanged
from nightrail.engine.job import Job, Outcome
from nightrail.journal.state import CONFLICT


def _uninterrupted(events: Iterable[AnyEvent]) -> Iterator[AnyEvent]:
    """A writer that was cut off, and called again on top of what it had done, made one call from its first tree."""
    tree = ""
    began: dict[tuple[str | None, str], str] = {}  # by the writer, and the tree that it had got to
    for event in events:
        if isinstance(event, RunStarted | TreeChanged):
            if isinstance(event, TreeChanged) and event.by == "crash":
                began[event.node, event.tree] = began.pop((event.node, tree), tree)
            tree = event.tree
        elif isinstance(event, NodeEnded):
            if event.void and event.merged:
                began[event.node, event.merged] = began.pop((event.node, tree), tree)
            elif first := began.pop((event.node, event.tree), None):
                event = structs.replace(event, tree=first)
            tree = event.merged or tree
        yield event


class Recording:
    """Each answer is given once, in order: a writer that was called twice on one prompt has two."""

    def __init__(self, events: Iterable[AnyEvent] = (), translate: Callable[[str], str] = str) -> None:
        self._answers: dict[tuple[str, str], deque[NodeEnded]] = defaultdict(deque)
        self._turns: dict[str, list[int]] = defaultdict(list)  # when each agent gave the answers that are left
        self._writers: set[str] = set()
        for event in _uninterrupted(events):
            if not isinstance(event, NodeEnded) or not event.key or event.void not in ("", CONFLICT):
                continue
            if event.role == "tester" or not (event.verdict and event.verdict.fault):
                output = event.output and translate(event.output)
                self._answers[event.key, translate(event.tree)].append(structs.replace(event, output=output))
                self._turns[event.node].append(event.seq)
                self._writers |= {event.node} if output else set()
        self.diverged = not self._answers

    def answer(self, key: str, tree: str) -> NodeEnded | None:
        if not (answers := self._answers.get((key, tree))):
            return None
        recorded = answers.popleft()
        self._turns[recorded.node] = [seq for seq in self._turns[recorded.node] if seq > recorded.seq]
        return recorded

    def turn(self, node: str) -> float:
        return min(self._turns.get(node, ()), default=float("inf"))

    def has_earlier_writer(self, node: str) -> bool:
        return any(self.turn(writer) < self.turn(node) for writer in self._writers)

    def reuse_feedback(self, job: Job, outcome: Outcome) -> None:
        """A check is always run again. If it ends as it did, its old words are used, so that prompts are the same."""
        recorded = self.answer(job.step.node.run or "", job.tree)
        if recorded and (recorded.exit_code, recorded.verdict) == (outcome.exit_code, outcome.verdict):
            outcome.reply, outcome.signature = recorded.reply, recorded.signature
