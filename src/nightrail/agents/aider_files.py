"""Choosing the files that aider's model gets to see. It has no tool with which to read one."""

import re
import stat
from collections import Counter
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from nightrail.workspace.git import Git, split

SMALL_PROJECT_BYTES = 48_000  # about 12,000 tokens: cheaper than the call in which the model would ask
MOST_BYTES = 240_000
MOST_LISTING_CHARS = 40_000


class ProjectFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes = _sizes(folder)
        self.given: list[str] = []

    def give_first(self, prompt: str) -> None:
        self.give_named_in(prompt)
        plain = [name for name in self._sizes if not any(part.startswith(".") for part in name.split("/"))]
        if sum(self._sizes[name] for name in plain) <= SMALL_PROJECT_BYTES:
            self._give(plain)

    def give_named_in(self, text: str) -> bool:
        """Add the files that `text` names by path, or by a file name that only one has. False if none is new."""
        words = {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./@+\[\]-]+", text)}
        bases = {name: PurePosixPath(name).name for name in self._sizes}
        uses = Counter(bases.values())
        unique = {base for base in words if uses[base] == 1 and "." in base}
        spaced = {name for name in self._sizes if " " in name and name in text}
        return self._give([name for name, base in bases.items() if name in words or name in spaced or base in unique])

    def listing(self) -> str:
        """The files not given, shallowest first, as far as there is room."""
        given = set(self.given)
        names = sorted((name for name in self._sizes if name not in given), key=lambda name: name.count("/"))
        return "".join(f"{name}\n" for name in names)[:MOST_LISTING_CHARS].rpartition("\n")[0]

    def _give(self, names: list[str]) -> bool:
        before = len(self.given)
        room = MOST_BYTES - sum(self._sizes[name] for name in self.given)
        for name in sorted(set(names) - set(self.given), key=lambda name: (self._sizes[name], name)):
            if self._sizes[name] <= room:
                room -= self._sizes[name]
                self.given.append(name)
        return len(self.given) > before


def _sizes(folder: Path) -> dict[str, int]:
    """Every ordinary file that is not ignored, less env files and names that aider's /add cannot take."""
    local_rules = folder / ".git/info/exclude"
    rules = ["--exclude-standard", *([f"--exclude-from={local_rules}"] if local_rules.is_file() else [])]
    # An empty repository: the folder may be none, and the config of one that the agent could reach may run commands.
    with TemporaryDirectory() as empty:
        git = Git(folder, {"GIT_DIR": empty})
        git.run("init", "--quiet", "--bare", "--template=")
        names = split(git.but(GIT_WORK_TREE=folder).run("ls-files", "-z", "--others", *rules))
    usable = (name for name in names if name.isprintable() and not re.search(r'"|(^|/)\.env', name))
    found = ((name, (folder / name).lstat()) for name in usable)
    return {name: status.st_size for name, status in found if stat.S_ISREG(status.st_mode)}
