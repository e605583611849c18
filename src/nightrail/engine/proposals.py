"""A planner that writes the graph: what is made of its reply, and how that is put to a person."""

from typing import NamedTuple

from nightrail.agents.registry import adapter_names
from nightrail.config.findings import InvalidConfig
from nightrail.config.plan_lint import require_sound_plan
from nightrail.config.plan_reader import as_yaml, read_plan
from nightrail.core.digest import signature
from nightrail.core.graph import Step
from nightrail.core.plan import Plan, fitted, spliced
from nightrail.core.powers import question_about
from nightrail.core.verdict import Verdict
from nightrail.engine.context import Approval, Run
from nightrail.engine.job import Outcome
from nightrail.workspace.store import Store

PLAN_FILE = "nightrail-plan.yaml"  # only ever in a snapshot


class Proposal(NamedTuple):
    plan: Plan
    reply: str


def proposal(run: Run, reply: str) -> Proposal:
    """Raises InvalidConfig."""
    written, whole = read_plan(reply, run.state.draft)
    plan = fitted(written, run.given)
    require_sound_plan(plan, run.given, adapter_names(spliced(run.given, plan)) | run.hooks.adapters.keys())
    return Proposal(plan, whole)


def vetted(run: Run, outcome: Outcome) -> Outcome:
    """A reply that is no sound plan fails, so that no critic is paid to read it."""
    if outcome.verdict is None:
        try:
            outcome.reply = proposal(run, outcome.reply).reply
        except InvalidConfig as error:
            outcome.verdict = Verdict("fail", f"the graph cannot be used: {error}")
            outcome.signature = signature([str(error)])
    return outcome


def about_plan(run: Run, step: Step, approval: Approval) -> Approval:
    """The approval of a plan shows it, and an answer holds for no other."""
    assert run.graph.generator
    plan, reply = proposal(run, run.state.draft)
    opening = f"{step.node.prompt or 'Run this plan?'} (All of it is in: nightrail logs {run.folder.name})"
    question = question_about(plan, run.given, opening)
    comment = "".join(f"# {line}\n" for line in question.splitlines()[1:])
    return approval._replace(
        question=question,
        outputs={run.graph.generator.id: reply, **approval.outputs},
        plan=_with_plan(run.store, approval.tree, comment + as_yaml(plan)),
    )


def _with_plan(store: Store, tree: str, text: str) -> str:
    """Answers are bound to a tree, and the page shows that tree's diff. So the plan becomes a file in one."""
    blob = store.git.line("hash-object", "-w", "--stdin", stdin=text.encode())
    alone = store.git.line("mktree", stdin=f"100644 blob {blob}\t{PLAN_FILE}\n".encode())
    return store.overlay(tree, alone, [store.outer(PLAN_FILE)])
