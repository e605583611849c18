"""A branch of the user's repository, moved only by compare-and-swap."""

from contextlib import suppress

from nightrail.core.errors import NightrailError
from nightrail.workspace.git import GitError, Repository, split


class Branch:
    def __init__(self, repository: Repository, ref: str) -> None:
        self.git, self.ref, self.name = repository.git, ref, ref.removeprefix("refs/heads/")
        self._common_dir = repository.common_dir
        self._last_seen = ""

    def tip(self) -> str:
        """Its commit. A branch that is absent is made from HEAD, or where it was if it went while we worked on it."""
        if tip := self._resolve(self.ref):
            self._last_seen = tip
            return tip
        if not (head := self._last_seen or self._resolve("HEAD")):
            raise NightrailError("the repository has no commit yet, and a commit needs one to start from. Make one.")
        try:
            self.git.run("update-ref", "--create-reflog", "-m", "nightrail: made", self.ref, head, "")
        except GitError as error:
            if not self._resolve(self.ref):
                raise NightrailError(
                    f'cannot make the branch "{self.name}" ({error}). Set another backlog.branch.'
                ) from None
        return self._resolve(self.ref)

    def move(self, old: str, new: str, note: str) -> bool:
        """False if it no longer stood at `old`."""
        try:
            self.git.run("update-ref", "-m", f"nightrail: {note}", self.ref, new, old)
        except GitError:
            if self._resolve(self.ref) == old:
                raise
            return False
        self._last_seen = new
        return True

    def has_held(self, commit: str) -> bool:
        """Whether the commit was ever on it, even if the user has since rewritten it."""
        if not (self._resolve(self.ref) and self._resolve(commit)):
            return False
        unreached = self.git.run("rev-list", "-1", commit, f"^{self.ref}", "--")
        return not unreached or commit in self.git.line("rev-list", "--walk-reflogs", self.ref, "--")

    def lacks(self, commit: str) -> int:
        """How many commits of another history it does not have."""
        return int(self.git.line("rev-list", "--count", "--ignore-missing", commit, f"^{self.ref}", "--"))

    def is_in(self, commit: str) -> bool:
        """Whether another history has all of it."""
        return not self.git.run("rev-list", "-1", self.ref, f"^{commit}", "--")

    def checked_out_in(self) -> str | None:
        """Moving a branch under a checkout would make that checkout seem to undo the new commits."""
        folder = None
        for line in split(self.git.run("worktree", "list", "--porcelain", "-z")):
            if line.startswith("worktree "):
                folder = line.removeprefix("worktree ")
            elif line == f"branch {self.ref}":
                return folder
        # In a rebase or a bisection the checkout looks detached, and will set the branch when it ends.
        for git_dir in (self._common_dir, *self._common_dir.glob("worktrees/*")):
            for name in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
                with suppress(OSError):
                    if (git_dir / name).read_text(errors="replace").strip() in (self.ref, self.name):
                        return f"an unfinished rebase or bisection ({git_dir / name})"
        return None

    def _resolve(self, name: str) -> str:
        return self.git.line("rev-parse", "-q", "--verify", f"{name}^{{commit}}", ok=(0, 1))
