"""The loops that `init` can write."""

from typing import NamedTuple

from nightrail.core.loop import Check

Keys = dict[str, object]


class Template(NamedTuple):
    summary: str
    graph: dict[str, Keys]  # `init` puts the critics of a writer after the checks
    protect: str | list[str]
    goal: str | None = None  # where there is one that suits every project
    question: str = "What is the goal?"
    checks: tuple[Check, ...] | None = None  # None stands for the project's own
    adds_migrations: bool = False
    max_iterations: int = 4
    suits_default_graph: bool = False


def _writer(prompt: str) -> Keys:
    return {"role": "executor", "agent": "worker", "prompt": prompt}


def _critic(of: str, prompt: str, **more: int | bool) -> Keys:
    return {"role": "critic", "agent": "prover", "of": of, "prompt": prompt, **more}


DEFAULT_TEMPLATE = "fix-tests"
SPEC_TEMPLATE = "implement-spec"
TEMPLATES = {
    "fix-tests": Template(
        "Make failing tests pass without touching them",
        goal="Make the failing checks pass by mending the code that they test. Change no more than that needs.",
        graph={
            "implement": {"role": "executor", "agent": "worker"},
            "prove": _critic("implement", "Fail a change that suits the tests but leaves the fault.", blind=True),
        },
        protect="existing-tests",  # the same file serves the backlog, whose items bring tests
        suits_default_graph=True,
    ),
    "refactor": Template(
        "Restructure code and keep its behaviour",
        question="What should be restructured, and to what end?",
        graph={
            "refactor": _writer("Change the structure only. No caller should be able to tell."),
            "behaviour": _critic("refactor", "Look for an input whose result has changed. Fail on one.", blind=True),
            "design": _critic("refactor", "Pass only if the code is now simpler in the way that the goal asks."),
        },
        protect="existing-tests",
    ),
    "build-app": Template(
        "Plan and build an application or a feature, with its tests",
        question="What should be built?",
        graph={
            "plan": {"role": "planner", "agent": "worker", "prompt": "List each requirement, and how to test it."},
            "build": _writer("Build it, with a test for each requirement.") | {"after": "plan"},
            "accept": _critic("build", "Fail if a requirement is unmet, or has no test that could fail.", blind=True),
        },
        protect="existing-tests",
        adds_migrations=True,
        max_iterations=6,
    ),
    SPEC_TEMPLATE: Template(
        "Have the work for a written spec planned, approve that plan, and build it",
        question="Which file holds the spec, and what of it should be built?",
        graph={
            "plan": {
                "role": "planner",
                "agent": "worker",
                "generates": "graph",
                "rounds": 2,
                "prompt": "Read the spec. Name in each node's prompt the requirements that it builds or verifies.",
            },
            "vet": _critic("plan", "Read the spec. Fail with each requirement that no node builds, or none verifies."),
            "approve": {"role": "gate", "after": "vet"},
            "accept": {
                "role": "critic",
                "agent": "prover",
                "prompt": "Read the spec. Fail if a requirement is unmet, or has no test that could fail.",
            },
        },
        protect="existing-tests",
        adds_migrations=True,
        max_iterations=8,
    ),
    "research-report": Template(
        "Research a question and write a report with sources",
        question="What question should the report answer?",
        graph={
            "outline": {"role": "planner", "agent": "worker", "rounds": 2, "prompt": "List what must be found out."},
            "vet": _critic("outline", "Fail an outline that leaves part of the question open."),
            "write": _writer("Write REPORT.md. Give each claim a source that you opened.") | {"after": "vet"},
            "sources": _critic("write", "Fail if a claim has no source, or goes further than its source does."),
            "coverage": _critic("write", "Fail if the report dodges the question or hides contrary evidence."),
        },
        checks=(Check(name="written", run="test -s REPORT.md"),),
        protect="tests",
    ),
    "content-pipeline": Template(
        "Draft a text, have its style and facts reviewed, then approve it yourself",
        question="What should be written, and for whom?",
        graph={
            "draft": _writer("Write the text in DRAFT.md."),
            "facts": _critic("draft", "Fail on any statement that is false or has no support."),
            "style": _critic("draft", "Read it as its audience would. Fail if it is unclear, padded or off in tone."),
            "approve": {"role": "gate", "after": ["facts", "style"], "prompt": "Is DRAFT.md ready to publish?"},
        },
        checks=(Check(name="written", run="test -s DRAFT.md"),),
        protect="tests",
    ),
    "review-diff": Template(
        "Review the uncommitted changes, and change nothing",
        goal="Review the uncommitted changes (git diff HEAD, and new files) for bugs and security faults.",
        graph={
            "review": _writer("Edit nothing. Reply with the files read, and each finding's file, line and effect."),
            "confirm": _critic("review", "Open those files. Fail if a finding is wrong or a serious one is missing."),
        },
        checks=(),
        protect=["**"],
        max_iterations=3,
    ),
}
