"""Files that take effect without being named: hooks, runners' configs, and whatever shadows a runner."""

import posixpath
import re

from nightrail.core.change import Read
from nightrail.core.protect.layout import is_test
from nightrail.core.protect.make import MAKE
from nightrail.core.protect.reach import Reach
from nightrail.core.protect.tools import RUNNERS, config_names

_MODULE = re.compile(r"(?:^|/)(\w++)(?:/__init__|/__main__)?\.pyc?$")
_HOOKS = {"conftest", "sitecustomize", "usercustomize"}
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "unittest"}
_RUNNER_CONFIG = config_names(RUNNERS.values())
# make prefers these to a Makefile, which is left out because builds generate it.
_SHADOW_MAKEFILES = MAKE.files[:-1]


def steers_runner(path: str) -> bool:
    """Whether a file changes what a test runner does merely by having this name."""
    if module := _MODULE.search(path):
        return module[1] in _HOOKS or (module[1] in _RUNNER_MODULES and module.start() == 0)
    name = posixpath.basename(path)
    return name in _SHADOW_MAKEFILES or bool(_RUNNER_CONFIG.match(name))


def startup_hook(path: str, reach: Reach, before: Read) -> str | None:
    module = _MODULE.search(path)
    if not module:
        return None
    name, folder = module[1], path[: module.start()]
    if name in _HOOKS:
        return f"a new {name} module runs before the tests and can change their results"
    if name not in _RUNNER_MODULES | reach.tools:
        return None
    # Inside a package the name is qualified, and shadows nothing.
    on_import_path = folder in reach.folders or (
        (posixpath.basename(folder) == "src" or is_test(path)) and before(f"{folder}/__init__.py") is None
    )
    return f"it shadows the module {name}, which a check runs" if on_import_path else None
