"""Accounting for what a finished node did to the files: merging a writer's work, and undoing a verifier's."""

from nightrail.core.change import Change
from nightrail.core.errors import Fault
from nightrail.core.events import FolderChanged
from nightrail.core.graph import Step
from nightrail.core.verdict import Verdict
from nightrail.engine.job import Outcome
from nightrail.engine.sites import Site, Sites
from nightrail.journal.state import EDITED
from nightrail.workspace.sandbox import refusal_hint

SHARED = "the files changed while it ran beside others, so it runs again alone"


def capture_work(sites: Sites, site: Site, unseen: list[Change]) -> str:
    """The tree that a writer left. What it did to a worktree's ignored files is added to `unseen`."""
    if site.in_place:
        sites.checkout.tree = sites.checkout.capture()
        return sites.checkout.tree
    rails, base = sites.checkout.rails, sites.run.state.base
    if site.ignored is None:  # it never began
        return site.tree
    ignored, site.ignored = site.ignored, None
    tree = rails.capture(ignored)
    unseen += ignored.changes(base)
    return tree


def why_unchanged(outcome: Outcome, sandboxed: bool) -> str:
    """For a writer that changed nothing: the cause, if one can be seen."""
    if outcome.denied:
        return f"Nothing changed, because the tool was denied: {'; '.join(outcome.denied[:5])}. See its `permissions`."
    hint = sandboxed and refusal_hint(outcome.reply)
    return f"Nothing changed. {hint}" if hint else ""


def settle_verifier(sites: Sites, site: Site, step: Step, outcome: Outcome) -> None:
    """Void the outcome if the files that it judged may not have been the tree's."""
    run, checkout, state = sites.run, sites.checkout, sites.run.state
    if site.spoiled:
        _run_again_alone(sites, step, outcome)
    if site.spoiled or not sites.can_write(step):
        return
    checkout.mend_repository()
    now = site.folder.snapshot()
    if site.in_place and now != state.folder:
        run.emit(FolderChanged(tree=now))  # so that after a crash these files are not taken for the user's
    if site.in_place:
        checkout.ignored.look_after_a_check() if step.kind == "check" else checkout.set_aside_ignored(step.id)
    if step.kind == "check":
        edits = [change for change in run.store.changes(site.tree, now) if change.kind != "added"]
    else:
        edits = run.store.changes(site.entered, now)
    if not edits:
        return
    site.spoiled = f'changed by "{step.id}"'
    if step.id in site.crowded:
        site.spoiled = "changed by a verifier"
        _run_again_alone(sites, step, outcome)
    elif step.kind == "check":
        if site.in_place and site.tree == state.tree and step.id not in state.walk.reformatted and not outcome.void:
            paths = [change.path for change in edits]
            checkout.take_in("check", site.tree, now, paths, step.id)
            site.tree = checkout.tree = state.tree
    elif step.kind == "review" and not outcome.void and any(change.kind != "added" for change in edits):
        if state.walk.voided.get(step.id) == EDITED:
            outcome.verdict = Verdict.error(Fault("unclear", f"{EDITED}, twice, so its verdict is on other work"))
        else:
            outcome.void = EDITED


def _run_again_alone(sites: Sites, step: Step, outcome: Outcome) -> None:
    sites.alone.add(step.id)
    outcome.void = outcome.void or SHARED


def tidy(sites: Sites, site: Site, last: Step) -> None:
    """Once a spoiled site is empty, put back what was changed. New files stay for the checks that follow."""
    if site.occupants or not site.spoiled or not site.in_place:
        return  # a worktree is reset as it is next used
    store, checkout = sites.run.store, sites.checkout
    now = site.folder.snapshot()
    added = [change.path for change in store.changes(site.tree, now) if change.kind == "added"]
    checkout.hold(store.overlay(site.tree, now, added) if last.kind == "check" else site.entered, site.spoiled)
    checkout.tree, site.spoiled = site.tree, ""
