"""Running, resuming and replaying a loop, to its end."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TypedDict, Unpack

from msgspec import structs

from nightrail.agents.base import Adapter, Reply, Request
from nightrail.backlog.heat_ids import is_heat
from nightrail.config.find import root_of
from nightrail.config.load import validate
from nightrail.core.errors import NightrailError
from nightrail.core.events import AnyEvent, Assignment, Origin
from nightrail.core.loop import Loop, Rails
from nightrail.engine import operations
from nightrail.engine.context import BACKOFF_SECONDS, Approver, Hooks, Stop
from nightrail.engine.recovery import Saved
from nightrail.journal.home import JOURNAL, find_run, runs_folder
from nightrail.journal.reader import Reader
from nightrail.journal.result import Result, look_at, result_of
from nightrail.journal.state import RunState
from nightrail.push.announce import announcing
from nightrail.sdk.ledger import Scribe
from nightrail.sdk.project import Place, Project, Source, open_project, require_goal

AgentFunction = Callable[[Request], str | Reply | Awaitable[str | Reply | None] | None]


class Options(TypedDict, total=False):
    cwd: Place  # any folder of the project; the current one by default
    goal: str | None
    adapters: Mapping[str, Adapter | AgentFunction]  # by the name that agents give as their `adapter`
    approve: Approver | None  # with none, an approval parks the run
    on_event: Callable[[AnyEvent], None] | None
    on_output: Callable[[str, str], None] | None
    stop: Stop
    backoff: tuple[float, ...]


class ResumeOptions(Options, total=False):
    loop: Source  # replaces the run's own definition
    answer: str | None  # to the question or block that ended it
    max_iterations: int | None
    max_cost_usd: float | None
    max_tokens: int | None
    max_wall_minutes: float | None
    replan_limit: int | None


def run(loop: Source = None, *, commit: bool = False, **options: Unpack[Options]) -> Result:
    """Run a `Loop`, a config file, or the project's own config."""
    hooks = hooks_of(options)
    project = open_project(loop, options.get("cwd"), hooks.adapters, Origin(goal=options.get("goal")))
    return run_with(hooks, project, commit)


def resume(run_id: str | None = None, **options: Unpack[ResumeOptions]) -> Result:
    """Go on with a run that was halted, parked or killed. No finished call is made again."""
    caps = {name: value for name, value in options.items() if name in Rails.__struct_fields__}
    given = options.get("cwd"), options.get("loop"), options.get("goal"), options.get("answer")
    return resume_with(hooks_of(options), run_id, *given, caps)


def replay(run_id: str | None = None, loop: Source = None, **options: Unpack[Options]) -> Result:
    """Run the present definition anew, paying only for the calls that differ from the old run's."""
    return replay_with(hooks_of(options), run_id, options.get("cwd"), loop, options.get("goal"))


def run_with(hooks: Hooks, project: Project, commit: bool = False, *, to_publish: bool = False) -> Result:
    assignment = Assignment(prove=commit or to_publish, apart=to_publish)
    require_goal(project)
    scribe = Scribe(announcing(project.root, hooks))
    project, hooks = scribe.open(project), scribe.hooks
    if not commit:
        return result_in(project.root, operations.run(project.loop, project.root, project.origin, hooks, assignment))
    from nightrail.backlog.commit import Committer

    committer = Committer(project.root)
    state = operations.run(project.loop, project.root, project.origin, hooks, assignment)
    result = result_in(project.root, state)
    try:
        return (
            structs.replace(result, commit=committer.commit(project.loop, state, hooks))
            if result.verified and result.files
            else result
        )
    except NightrailError as error:
        return structs.replace(result, commit_error=str(error))


def resume_with(
    hooks: Hooks,
    run_id: str | None,
    cwd: Place | None,
    source: Source,
    goal: str | None,
    answer: str | None,
    caps: Mapping[str, object],
) -> Result:
    def amend(saved: Loop, origin: Origin) -> tuple[Loop, Origin]:
        project = scribe.open(open_project(source or saved, cwd, hooks.adapters, origin if source else Origin()))
        rails = structs.replace(project.loop.rails, **{name: cap for name, cap in caps.items() if cap is not None})
        loop = structs.replace(project.loop, goal=goal or project.loop.goal or saved.goal, rails=rails)
        return validate(loop), project.origin

    root = root_of(cwd)
    scribe = Scribe(announcing(root, hooks))
    return result_in(root, operations.resume(_in_place(root, run_id), root, amend, answer, scribe.hooks))


def replay_with(hooks: Hooks, run_id: str | None, cwd: Place | None, source: Source, goal: str | None) -> Result:
    folder = find_run(root_of(cwd), run_id)
    old = Reader(folder / JOURNAL).fold()
    origin = old.started.origin if source or old.started.origin.config else Origin()
    origin = structs.replace(origin, goal=goal or origin.goal)
    project = open_project(source or origin.config or Saved.load(folder).loop, cwd, hooks.adapters, origin)
    require_goal(project)
    scribe = Scribe(announcing(project.root, hooks))
    project = scribe.open(project)
    return result_in(project.root, operations.replay(folder, project.loop, project.root, project.origin, scribe.hooks))


def status(run_id: str | None = None, *, cwd: Place | None = None) -> Result:
    return look_at(Reader(find_run(root_of(cwd), run_id) / JOURNAL))[1]


def undo(run_id: str | None = None, *, cwd: Place | None = None) -> tuple[str, ...]:
    """Take back a run's changes, and return the paths. Refuses if later work conflicts with them."""
    root = root_of(cwd)
    return operations.undo(_in_place(root, run_id), root).paths


def _in_place(root: Path, run_id: str | None) -> Path:
    folder = find_run(root, run_id)
    if is_heat(folder.name):
        raise NightrailError(
            f"{folder.name} was a run of `bench` or `route`, which left this folder alone. "
            f"To take its work: nightrail replay {folder.name}"
        )
    return folder


def hooks_of(options: Options) -> Hooks:
    return Hooks(
        adapters={name: as_adapter(each) for name, each in options.get("adapters", {}).items()},
        approve=options.get("approve"),
        on_event=options.get("on_event"),
        on_output=options.get("on_output"),
        stop=options.get("stop") or Stop(),
        backoff=options.get("backoff", BACKOFF_SECONDS),
    )


def as_adapter(given: Adapter | AgentFunction) -> Adapter:
    if not callable(given):
        return given
    from nightrail.agents.function import FunctionAdapter

    return FunctionAdapter(given)


def result_in(root: Path, state: RunState) -> Result:
    return result_of(state, runs_folder(root) / state.started.run_id)
