"""An editable install points at the user's folder, so Python in an unsandboxed worktree would import the wrong code."""

import os
import re
from collections.abc import Iterable
from pathlib import Path


def own_imports(project: Path, worktree: Path, environments: Iterable[Path]) -> dict[str, str]:
    """A PYTHONPATH that puts the worktree's code first, if anything points into `project`."""
    on_path = (Path(folder).parent for folder in os.get_exec_path())
    in_project = re.compile(rf"(?:^|(?<=['\"])){re.escape(str(project))}(/[^'\"\n]*)?(?=['\"]|$)", re.MULTILINE)
    given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    folders = [in_project.sub(lambda match: f"{worktree}{match[1] or ''}", folder) for folder in given]
    for environment in {*environments, *(folder for folder in on_path if (folder / "pyvenv.cfg").exists())}:
        for pattern in ("*.pth", "__editable__*finder.py"):
            for pointer in environment.glob(f"lib/python*/site-packages/{pattern}"):
                for match in in_project.finditer(pointer.read_text(errors="replace")):
                    target = Path(f"{worktree}{match[1] or ''}")
                    folders.append(
                        str(target if pointer.suffix == ".pth" else target.parent)
                    )  # a finder names packages
    return {"PYTHONPATH": os.pathsep.join(dict.fromkeys(folders))} if folders else {}
