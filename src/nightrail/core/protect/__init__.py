"""`protect: tests` and `existing-tests`: which changes touch a test, or the definition of a check."""

from collections.abc import Sequence

from nightrail.core.change import Change, Read, read_text
from nightrail.core.protect.layout import is_sample, is_test
from nightrail.core.protect.reach import Reach
from nightrail.core.protect.rust import altered_inline_tests, unplugged
from nightrail.core.protect.scripts import lost_assertions
from nightrail.core.protect.settings import altered_settings
from nightrail.core.protect.startup import startup_hook, steers_runner

__all__ = ["is_test", "steers_runner", "tampering"]


def tampering(
    changes: Sequence[Change], *, before: Read, after: Read, commands: Sequence[str], allow_new_tests: bool
) -> dict[str, str]:
    """Each path that must be put back, and why. `commands` are the loop's checks."""
    if not changes:
        return {}
    reach = Reach(commands, before, [change.path for change in changes])
    new_tests = {change.path for change in changes if allow_new_tests and change.kind == "added"}
    in_recipes = {path: reason for plan in reach.plans for path, reason in plan.altered(after).items()}

    def judge(change: Change) -> str | None:
        path = change.path
        if change.kind == "added" and (hook := startup_hook(path, reach, before)):
            return hook
        if is_test(path):
            if path not in new_tests:
                return f"a test file was {change.kind}"
            if is_sample(path):
                return None
        elif path.endswith(".rs"):
            return altered_inline_tests(read_text(before, path), read_text(after, path), allow_new_tests)
        if path in reach.scripts and read_text(before, path) != read_text(after, path):
            return f"a script that a check runs was {change.kind}"
        if path in reach.self_tests and lost_assertions(path, read_text(before, path), read_text(after, path)):
            return "a check runs it, and its assertions were changed or removed"
        return in_recipes.get(path) or altered_settings(change, before, after, reach, new_tests)

    return unplugged(changes, before, after) | {change.path: reason for change in changes if (reason := judge(change))}
