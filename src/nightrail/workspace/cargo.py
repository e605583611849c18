"""cargo tells a stale build by its files' times, so worktrees that share a build folder run each other's programs."""

import os
import re
from pathlib import Path

SETTINGS = {
    "target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR",),
}


def own_build_folders(project: Path, private: Path) -> dict[str, str]:
    """Variables that move into `private` each build folder that the user has put outside the project."""
    homes = [folder / ".cargo" for folder in (project, *project.parents)]
    homes.append(Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"))
    configs = [path for home in homes for name in ("config.toml", "config") if os.path.isfile(path := home / name)]
    variables = {}
    for key, names in SETTINGS.items():
        places = [project / os.environ[name] for name in names if os.environ.get(name)]
        for config in configs:
            found = re.findall(rf"""(?m)^[^#\n]*\b{key}\s*=\s*["']([^"']+)""", config.read_text(errors="replace"))
            places += [config.parent.parent / value.replace("{cargo-cache-home}", str(homes[-1])) for value in found]
        if places and not places[0].resolve().is_relative_to(project):
            variables[names[0]] = str(private / key)
    return variables
