"""The runner's own git directory, which holds every snapshot of one project.

It borrows nothing from the user's repository: no objects, so that `git gc` cannot harm a snapshot,
and no config or filters, so that a snapshot holds the bytes on disk and runs no command.
"""

import hashlib
import os
import posixpath
import re
import threading
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from nightrail.core.change import Change, Read
from nightrail.workspace.files import replace_with
from nightrail.workspace.git import IGNORED, Git, GitError, Repository, find_repository, joined, split

CONFIG = """[core]
repositoryformatversion = 0
bare = false
protectNTFS = false
excludesFile = /dev/null
attributesFile = /dev/null
quotePath = false
looseCompression = 1
ignoreCase = {ignore_case}
[checkout]
workers = 0
[gc]
auto = 0
"""
ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding !diff !merge\n"
NEVER_WORK = "__pycache__/\n.pytest_cache/\n"
KINDS: dict[str, Literal["added", "modified", "deleted"]] = {"A": "added", "D": "deleted"}
# Fixed, so that the same tree and parent always make the same commit.
SIGNATURE = "nightrail <nightrail@localhost> 1000000000 +0000"
SEED_ABOVE_INDEX_BYTES = 50_000


class Entry(NamedTuple):
    change: Change
    mode: str  # in the newer tree
    blob: str


class Store:
    """Paths go in and come out relative to the project's root, which may lie below the top of the checkout."""

    def __init__(self, folder: Path, root: Path) -> None:
        self.folder, self.root = folder, root
        self.repository = find_repository(root)
        self.top = self.repository.top if self.repository else root
        self.prefix = "" if root == self.top else root.relative_to(self.top).as_posix()
        self.objects = folder / "objects"
        isolation = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
        self.git = Git(folder, {"GIT_DIR": str(folder), "GIT_INDEX_FILE": str(folder / "none"), **isolation})
        self.excludes, self.converts_line_endings = b"", False
        self._settings: dict[str, bytes] = {}
        self._entries = lru_cache(maxsize=256)(self._compare)

    def open(self, excludes: bytes | None = None) -> None:
        """Get ready to take snapshots. The ignore rules from outside the tree stay as given, or as they are now."""
        settings = _user_settings(self.repository, self.top)
        if excludes is None:
            config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
            sources = [self.top / settings.get("core.excludesfile", config_home / "git/ignore")]
            if self.repository:
                sources.append(self.repository.common_dir / "info/exclude")
            excludes = b"\n".join(source.read_bytes() for source in sources if source.is_file())
        self._settings = {
            "HEAD": b"ref: refs/heads/none\n",
            "config": CONFIG.format(ignore_case=settings.get("core.ignorecase", "false")).encode(),
            "info/attributes": ATTRIBUTES.encode(),
            "info/exclude": NEVER_WORK.encode() + excludes,
        }
        is_new = not self.objects.exists()
        for name in ("objects/pack", "refs", "info"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        self.mend()
        if is_new and self.repository:
            self._seed(self.repository)
        self.excludes = excludes
        attributes = self.top / ".gitattributes"
        marked = attributes.is_file() and re.search(rb"\s(text|eol)\b", attributes.read_bytes())
        self.converts_line_endings = bool(marked) or settings.get("core.autocrlf", "false").lower() in ("true", "input")

    def tracked_though_ignored(self) -> list[str]:
        """With all the files of submodules, to which the outer ignore rules do not apply."""
        if self.repository is None:
            return []
        git = self.repository.git
        tracked = split(git.run("ls-files", "--cached", *IGNORED))
        if (self.top / ".gitmodules").exists():
            tracked += set(split(git.run("ls-files", "-z", "--recurse-submodules"))).difference(
                split(git.run("ls-files", "-z"))
            )
        return tracked

    def mend(self) -> bool:
        """Put the store's settings back, and say whether anything had changed them."""
        if not self.objects.exists():
            raise GitError(f"the snapshots in {self.folder} were deleted during the run")
        changed = False
        for name, content in self._settings.items():
            path = self.folder / name
            if not path.is_file() or path.read_bytes() != content:
                replace_with(path, content)
                changed = True
        return changed

    def _seed(self, repository: Repository) -> None:
        """Copy HEAD's files as one pack, which is several times faster than writing each of them anew."""
        with suppress(GitError, FileNotFoundError):  # with no commit, or a partial clone, the slow way serves
            if (repository.git_dir / "index").stat().st_size > SEED_ABOVE_INDEX_BYTES:
                tree = repository.git.run("rev-parse", "HEAD^{tree}")
                borrowing = self.git.but(GIT_ALTERNATE_OBJECT_DIRECTORIES=repository.common_dir / "objects")
                borrowing.run("pack-objects", "--revs", "-q", "--window=0", "objects/pack/pack", stdin=tree)

    def inner(self, path: str) -> str:
        """A path from the project's root, as git names it."""
        return posixpath.normpath(f"{self.prefix}/{path}") if self.prefix else path

    def outer(self, path: str) -> str:
        if not self.prefix:
            return path
        return posixpath.relpath(f"/{path}", f"/{self.prefix}") + ("/" if path.endswith("/") else "")

    def entries(self, old: str, new: str) -> list[Entry]:
        return [] if old == new else self._entries(old, new)

    def _compare(self, old: str, new: str) -> list[Entry]:
        fields = split(self.git.run("diff-tree", "-r", "-z", "--no-renames", old, new))
        found = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, blob, status = header.split()
            found.append(Entry(Change(self.outer(path), KINDS.get(status, "modified")), mode, blob))
        return found

    def changes(self, old: str, new: str) -> list[Change]:
        return [entry.change for entry in self.entries(old, new)]

    def paths(self, old: str, new: str) -> tuple[str, ...]:
        return tuple(entry.change.path for entry in self.entries(old, new))

    def uncommitted(self, tree: str) -> set[str]:
        """The paths in which `tree` differs from the user's HEAD."""
        assert self.repository
        head = self.repository.git.line("rev-parse", "-q", "--verify", "HEAD^{tree}", ok=(0, 1))
        if not head:
            return set(self.files(tree))
        if len(head) != len(tree):
            return self._uncommitted_in_another_hash(self.repository, tree)
        return set(map(self.outer, self.differing_from_commit(head, tree)))

    def differing_from_commit(self, committed: str, tree: str) -> list[str]:
        """Where a snapshot differs from a tree of the user's repository, as git names the paths."""
        assert self.repository
        borrowing = self.git.but(GIT_ALTERNATE_OBJECT_DIRECTORIES=self.repository.common_dir / "objects")
        return split(borrowing.run("diff-tree", "-r", "-z", "--name-only", committed, tree))

    def _uncommitted_in_another_hash(self, repository: Repository, tree: str) -> set[str]:
        """The store cannot read a SHA-256 repository, so each file is hashed as that would."""
        rows = (row.split("\t", 1) for row in split(repository.git.run("ls-tree", "-r", "-z", "HEAD")))
        committed = {self.outer(path): header.split()[2] for header, path in rows}
        with self.readers(tree) as (read,):
            contents = ((path, read(path) or b"") for path in self.files(tree))
            held = {path: hashlib.sha256(b"blob %d\0%s" % (len(data), data)).hexdigest() for path, data in contents}
        return {path for path, _ in committed.items() ^ held.items()}

    def files(self, tree: str) -> list[str]:
        return [self.outer(path) for path in split(self.git.run("ls-tree", "-r", "-z", "--name-only", tree))]

    def diff(self, old: str, new: str, *options: str, paths: Sequence[str] = ()) -> Iterator[bytes]:
        """The patch, in pieces, since it may be of any size. `paths` are as git names them."""
        only = (f":(literal,top){path}" for path in paths)
        with self.git.start("diff-tree", "-r", "-M", *(options or ["-p"]), old, new, "--", *only) as process:
            assert process.stdout and process.stderr
            while piece := process.stdout.read(1 << 16):
                yield piece
            if process.wait():
                raise GitError(f"git failed: {process.stderr.read().decode(errors='replace').strip()}")

    def overlay(self, tree: str, source: str, paths: Collection[str]) -> str:
        """`tree`, with `paths` as they are in `source`."""
        wanted = set(paths)
        entries = self.entries(tree, source) if wanted else []
        chosen = [entry for entry in entries if entry.change.path in wanted]
        if not chosen:
            return tree
        if len(chosen) == len(entries):
            return source
        index = self.folder / f"overlay-{os.getpid()}-{threading.get_ident()}"
        git = self.git.but(GIT_INDEX_FILE=index)
        try:
            git.run("read-tree", tree)
            lines = (f"{entry.mode} {entry.blob}\t{self.inner(entry.change.path)}" for entry in chosen)
            git.run("update-index", "-z", "--index-info", stdin=joined(lines))
            return git.line("write-tree")
        finally:
            index.unlink(missing_ok=True)

    def merge(self, base: str, ours: str, theirs: str) -> str | None:
        """Both sides' changes since `base` in one tree, or None if they conflict."""
        if ours in (base, theirs):
            return theirs
        if theirs == base:
            return ours
        parent = self._commit(base)
        sides = self._commit(ours, parent), self._commit(theirs, parent)
        tree, *conflicts = split(self.git.run("merge-tree", "--write-tree", "-z", "--no-messages", *sides, ok=(0, 1)))
        return None if conflicts else tree

    def _commit(self, tree: str, parent: str | None = None) -> str:
        """Written without git, since each merge needs three."""
        parents = f"parent {parent}\n" if parent else ""
        body = f"tree {tree}\n{parents}author {SIGNATURE}\ncommitter {SIGNATURE}\n\nsnapshot\n"
        content = f"commit {len(body)}\0{body}".encode()
        name = hashlib.sha1(content).hexdigest()
        (self.objects / name[:2]).mkdir(exist_ok=True)
        replace_with(self.objects / name[:2] / name[2:], zlib.compress(content))
        return name

    @contextmanager
    def readers(self, *trees: str) -> Iterator[list[Read]]:
        """For each tree, a function from a path to its content."""
        with self.git.start("cat-file", "--batch", "-z") as process:

            def reader(tree: str) -> Read:
                def read(path: str) -> bytes | None:
                    assert process.stdin and process.stdout
                    name = posixpath.normpath(self.inner(path))
                    if name.startswith(("..", "/")) or name == "." or "\0" in name:
                        return None
                    process.stdin.write(joined([f"{tree}:{name}"]))
                    process.stdin.flush()
                    header = process.stdout.readline()
                    if header.startswith(f"{tree}:".encode()):  # "NAME missing", on as many lines as NAME has
                        for _ in range(name.count("\n")):
                            process.stdout.readline()
                        return None
                    _, kind, size = header.split()
                    content = process.stdout.read(int(size) + 1)[:-1]
                    return content if kind == b"blob" else None

                return read

            yield [reader(tree) for tree in trees]


def _user_settings(repository: Repository | None, top: Path) -> dict[str, str]:
    git = repository.git if repository else Git(top, {})
    found = git.run(
        "config", "-z", "--type=path", "--get-regexp", r"^core\.(excludesfile|ignorecase|autocrlf)$", ok=(0, 1, 128)
    )
    return {name: value for name, _, value in (entry.partition("\n") for entry in split(found))}
