"""Between the user's commits and the runner's snapshots.

A snapshot holds the bytes of a checkout, and a commit holds them after the repository's own filters and
line-ending rules. The user's git does that work, in a folder in which no agent ever runs.
"""

import threading
from pathlib import Path

from nightrail.core.errors import NightrailError
from nightrail.workspace.folder import Folder
from nightrail.workspace.git import IGNORED, GitError, finish, joined, split
from nightrail.workspace.store import Store

# Settings that are about the user's own checkout, and would be wrong for this one.
PLAIN = {
    "core.sparseCheckout": "false", "core.splitIndex": "false", "core.ignoreStat": "false", "core.fileMode": "true",
    "core.safecrlf": "false", "core.untrackedCache": "false", "index.sparse": "false", "submodule.recurse": "false",
    "checkout.workers": "0",
}  # fmt: skip
NOBODY = {"NAME": "nightrail", "EMAIL": "noreply@nightrail.invalid"}


class Bridge:
    def __init__(self, store: Store, slot: Path) -> None:
        if store.repository is None:
            raise NightrailError(f"{store.root} is not in a git repository, so nothing can be committed. Run: git init")
        self.store, self._slot, self._work = store, slot, slot / "work"
        self._work.mkdir(parents=True, exist_ok=True)
        (slot / "user-index.lock").unlink(missing_ok=True)
        settings = {"GIT_CONFIG_COUNT": str(len(PLAIN))}
        for number, (key, value) in enumerate(PLAIN.items()):
            settings |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        self._own = store.repository.git
        self._git = self._own.but(self._work, GIT_WORK_TREE=self._work, GIT_INDEX_FILE=slot / "user-index", **settings)
        if not self._own.run("var", "GIT_COMMITTER_IDENT", ok=(0, 128)):
            self._own.env |= {f"GIT_{who}_{what}": NOBODY[what] for who in ("AUTHOR", "COMMITTER") for what in NOBODY}
        self._signs = self._own.line("config", "--type=bool", "commit.gpgSign", ok=(0, 1)) == "true"
        self._folder = Folder(store, self._work, slot / "index")
        self._at = ""  # the commit that the folder holds
        self._converts = False
        self._trees: dict[str, str] = {}
        self._lock = threading.RLock()

    def tree_of(self, commit: str) -> str:
        """The snapshot of a clean checkout of the commit."""
        with self._lock:
            if commit not in self._trees:
                self._stage(commit)
            return self._trees[commit]

    def commit(self, parent: str, tree: str, message: str) -> str:
        """Make a commit of a snapshot, in the user's repository. No branch moves."""
        with self._lock:
            self._take_in(parent, tree)
            self._at = self._commit_tree(self._git.line("write-tree"), parent, message)
            self._trees[self._at] = tree
            return self._at

    def as_checked_out(self, parent: str, tree: str) -> str:
        """What a clean checkout of a commit of the snapshot would hold: filters and line endings may change it."""
        with self._lock:
            added_rules = any(path.endswith(".gitattributes") for path in self.store.paths(self.tree_of(parent), tree))
            if not (self._converts or added_rules):
                return tree
            paths = self._take_in(parent, tree)
            for path in paths:
                (self._work / path).unlink()  # or git would find it up to date
            self._git.run("checkout-index", "-z", "-u", "--stdin", stdin=joined(paths))
            return self._folder.snapshot()

    def _take_in(self, parent: str, tree: str) -> list[str]:
        """Make the user's git stage the snapshot. Returns the files that it read."""
        if self._at != parent:
            self._stage(parent)
        changes, self._at = self.store.changes(self._folder.tree, tree), ""
        self._folder.checkout(tree)
        deleted = [self.store.inner(each.path) for each in changes if each.kind == "deleted"]
        present = [self.store.inner(each.path) for each in changes if each.kind != "deleted"]
        for paths, flags in ((deleted, ["--force-remove"]), (present, ["--add", "--replace"])):
            if paths:
                staging = self._git.start("update-index", "-z", *flags, "--stdin")
                finish(staging, joined(paths), fatal=b"Ignoring path")  # such as `git~1`, which a commit would lack
        return present

    def try_signing(self, commit: str) -> None:
        """A key that is missing or locked should be found before anything is spent."""
        if self._signs:
            self._commit_tree(f"{commit}^{{tree}}", commit, "A trial signature")

    def _commit_tree(self, tree: str, parent: str, message: str) -> str:
        try:
            return self._own.line(
                "commit-tree", *["-S"] * self._signs, "-p", parent, tree, stdin=message.encode(errors="replace")
            )
        except GitError as error:
            raise NightrailError(f"cannot {'sign' if self._signs else 'make'} a commit: {error}") from None

    def _stage(self, commit: str) -> None:
        self._git.run("read-tree", "--reset", "-u", commit)
        self._git.run("clean", "-ffdxq")
        self._folder = Folder(self.store, self._work, self._slot / "index")
        self._trees[commit] = self._folder.begin(lambda: split(self._git.run("ls-files", "--cached", *IGNORED)))
        self._at = commit
        has_rules = self._git.run("ls-files", "--", ":(glob)**/.gitattributes")
        self._converts = self.store.converts_line_endings or bool(has_rules)
