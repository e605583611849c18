"""cargo tells a stale build by its files' times, so worktrees that share a build folder run each other's programs."""

import os
import re
from pathlib import Path

SETTINGS = {
    "target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR",),
}


def own_build_folders(project: Path, top: Path, worktree: Path) -> dict[str, str]:
    """Variables that keep builds in a worktree of the checkout `top`. Its commands see it at the path `worktree`."""
    homes = [folder / ".cargo" for folder in (project, *project.parents)]
    homes.append(Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"))
    configs = [path for home in homes for name in ("config.toml", "config") if os.path.isfile(path := home / name)]
    variables = {}
    for key, names in SETTINGS.items():
        named = [(project, os.environ[name]) for name in names if os.environ.get(name)]
        for config in configs:
            found = re.findall(rf"""(?m)^[^#\n]*\b{key}\s*=\s*["']([^"']+)""", config.read_text(errors="replace"))
            named += [(config.parent.parent, value.replace("{cargo-cache-home}", str(homes[-1]))) for value in found]
        for folder, value in named[:1]:
            if not (place := (folder / value).resolve()).is_relative_to(top):
                variables[names[0]] = str(worktree / ".git" / key)  # which is thrown away, and no part of the work
            elif os.path.isabs(value) or not folder.is_relative_to(top):
                variables[names[0]] = str(worktree / place.relative_to(top))
    return variables
