"""`verify`: the rails and the checks once more, on a clean checkout of each commit."""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from nightrail.backlog.bridge import Bridge
from nightrail.backlog.history import Commit, History
from nightrail.backlog.rounds import prepare
from nightrail.backlog.scratch import kept_area
from nightrail.config.find import configs_in
from nightrail.config.findings import InvalidConfig
from nightrail.config.lint import require_sound
from nightrail.config.load import load, shown
from nightrail.core.errors import ConfigError
from nightrail.core.events import Alert, AnyEvent, Assignment, CheckResult, NodeEnded, NodeSkipped, NodeStarted, Origin
from nightrail.core.graph import Graph
from nightrail.core.loop import Loop
from nightrail.core.path_policy import PathPolicy
from nightrail.engine.context import Hooks
from nightrail.engine.loop import drive
from nightrail.engine.session import Session, config_paths, store_of
from nightrail.engine.trial import failures_in, trial_of
from nightrail.engine.workshop import SetupFailed, Workshop
from nightrail.journal.state import RunState
from nightrail.workspace.folder import STATE_FOLDERS
from nightrail.workspace.pool import Worktree
from nightrail.workspace.sandbox import use_sandbox


class Receipt(Struct, frozen=True):
    """What was found of one commit."""

    commit: str
    subject: str
    holds: bool
    checks: tuple[CheckResult, ...]
    exempt: dict[str, str]  # who granted each changed path that has its line
    problems: tuple[str, ...]


class Verification(Struct, frozen=True):
    verified: bool
    config: str  # the one that judged: COMMIT:NAME, or a file
    commits: tuple[Receipt, ...]


class Rules(NamedTuple):
    loop: Loop
    origin: Origin
    source: str


def verify(root: Path, revision: str, config: Path | None, approved: bool, hooks: Hooks) -> Verification:
    """With `approved`, the checks that wait for an approval run too."""
    store = store_of(root)
    history = History(store)
    span = history.span(revision)
    with kept_area(store) as area:
        bridge, slot = Bridge(store, area / "stage"), Worktree(store, area / "check")
        rules = _rules_in(config) if config else _rules_at(span.start, bridge, slot)
        workshop = Workshop(store, rules.loop, use_sandbox(rules.loop.sandbox.mode), from_commits=True)
        examiner = Examiner(history, bridge, workshop, slot, rules.origin, approved, hooks)
        receipts = tuple(map(examiner.examine, span.commits))
    return Verification(all(each.holds for each in receipts), rules.source, receipts)


def _rules_at(start: str | None, bridge: Bridge, slot: Worktree) -> Rules:
    """The config from before the commits. Failing that, the user's: a commit that brought it will not hold."""
    root = bridge.store.root
    if start:
        slot.reset(bridge.tree_of(start), None)
        for path in configs_in(slot.root)[:1]:
            name, target = (os.path.relpath(each, slot.root) for each in (path, path.resolve()))
            source = f"{start[:10]}:{name}"
            try:
                return Rules(_rules_in(path).loop, Origin(str(root / name), (str(root / target),)), source)
            except InvalidConfig as error:
                raise InvalidConfig([structs.replace(each, file=source) for each in error.findings]) from None
    if found := configs_in(root):
        return _rules_in(found[0])
    raise ConfigError(f"there is no config to judge by, before the commit or in {root}. Give one: --config FILE")


def _rules_in(path: Path) -> Rules:
    loaded = load(path)
    require_sound(loaded.loop, loaded=loaded)  # no agent is called, so no adapter need be installed
    return Rules(loaded.loop, Origin(config=str(path)), shown(path))


class Examiner(NamedTuple):
    history: History
    bridge: Bridge
    workshop: Workshop
    slot: Worktree
    origin: Origin
    approved: bool
    hooks: Hooks

    def examine(self, commit: Commit) -> Receipt:
        loop, changes = self.workshop.loop, self.history.changes(commit)
        claimed = self.history.exemptions(commit) if loop.rails.exemptions == "ask" else {}
        policy = PathPolicy(loop, config_paths(self.workshop.store.root, self.origin), claimed)
        changed = {change.path for change in changes if not policy.is_config(change.path)}
        exempt = {path: actor for path, actor in claimed.items() if path in changed}
        railed = {
            **dict.fromkeys(policy.out_of_scope(changes), "is outside the scope"),
            **dict.fromkeys(policy.protected_in(changes), "is protected"),
            **dict.fromkeys(policy.forbidden_in(changes), "is forbidden"),
        }
        lacks = "has no Exempt: line" if loop.rails.exemptions == "ask" else "the config allows no exemption"
        problems = [
            f"{path} is the config, which no commit may change"
            if policy.is_config(path)
            else f"{path} {why}, and {lacks}"
            for path, why in sorted(railed.items())
        ]
        problems += filter(None, (self._unjudgeable(change.path) for change in changes if change.path in changed))
        problems += [
            f"the submodule {path} is checked out at another commit than this one names. See: git submodule update"
            for path in self.history.stale_submodules(commit)
        ]
        checks: tuple[CheckResult, ...] = ()
        if not problems:  # as in a run, no check runs on work that crosses a rail
            checks, problems = self._try(commit, tuple(exempt))
        return Receipt(commit.id, commit.subject, not problems, checks, exempt, tuple(problems))

    def _unjudgeable(self, path: str) -> str | None:
        root = self.workshop.store.root
        hidden = [
            root / Path(step.node.hidden).expanduser() for step in Graph.of(self.workshop.loop) if step.node.hidden
        ]
        if any((root / path).is_relative_to(os.path.normpath(folder)) for folder in hidden):
            return f"{path} belongs to a hidden check, which no commit may change"
        if path.partition("/")[0] in STATE_FOLDERS and not path.endswith((".md", ".jsonl")):
            return f"{path} is in a folder for notes and ledgers, which no check sees"
        return None

    def _try(self, commit: Commit, granted: tuple[str, ...]) -> tuple[tuple[CheckResult, ...], list[str]]:
        workshop, hooks, store = self.workshop, self.hooks, self.workshop.store
        graph = Graph.of(workshop.loop)
        required = [step for step in graph if step.kind == "check" and step.vetoes]
        if not required:
            return (), ["the config has no required check, so nothing can be run again"]
        if not self.approved and (waiting := [step.id for step in required if step not in graph.free_checks]):
            return (), [f"{', '.join(waiting)} may run only after an approval. To give it: --yes"]
        if hooks.stop.reason:
            return (), [f"it was not checked: {hooks.stop.reason}"]
        self._tell(Alert(code="verifying", severity="info", message=f"{commit.id[:10]} {commit.subject}"))
        base = self.bridge.tree_of(commit.parent) if commit.parent else store.git.line("mktree")
        tree = self.bridge.tree_of(commit.id)
        try:
            prepare(workshop, self.slot, tree, tree, commit.id, lambda: hooks.stop.reason is not None)
        except SetupFailed as error:
            return (), [str(error)]
        started = trial_of(store.root, workshop.loop, self.origin, required)
        started = structs.replace(started, base=base, assignment=Assignment(granted=granted))
        with Session(workshop, self.slot) as session:
            state = drive(
                session.begin(started, structs.replace(hooks, on_event=self._tell, still_granted=lambda: granted))
            )
        if problems := _problems(state):
            return state.checks, problems
        if rewritten := store.paths(tree, state.tree):
            return state.checks, [f"the checks pass only after one of them has changed {', '.join(rewritten[:20])}"]
        return state.checks, []

    def _tell(self, event: AnyEvent) -> None:
        if self.hooks.on_event and isinstance(event, Alert | NodeStarted | NodeEnded | NodeSkipped):
            self.hooks.on_event(event)


def _problems(trial: RunState) -> list[str]:
    ended = trial.ended
    assert ended
    if ended.cause == "verified":
        return []
    if ended.abort_code:
        return [" ".join([f"{ended.reason} (code {ended.abort_code})", *(ended.paths or ())])]
    if failures := failures_in(trial):
        return [
            f"{', '.join(each.paths)} crossed the rail `{each.source}`, with no Exempt: line that counts"
            if each.rail
            else f'the check "{each.source}" fails: {each.text}'
            for each in failures
        ]
    if trial.checks and all(check.status == "excused" for check in trial.checks):
        return ["no check applies: no changed path matches the `when` of any"]
    return [ended.reason]
