"""Reading the commits that `verify` is asked about: what each stands on, changes and claims."""

import re
from typing import NamedTuple

from nightrail.core.change import Change
from nightrail.core.commit_message import unquoted
from nightrail.core.errors import NightrailError, NotFound
from nightrail.workspace.git import Git, split
from nightrail.workspace.store import KINDS, Store

_EXEMPT = re.compile(r"(.+) \(granted by (human:.+)\)")
_DEEPEN = "If this clone is shallow, fetch the rest: git fetch --unshallow (in GitHub Actions, fetch-depth: 0)"


class Commit(NamedTuple):
    id: str
    subject: str
    parent: str | None  # the one that its changes are measured from
    merges: bool


class Span(NamedTuple):
    start: str | None  # the commit that is taken on trust; none below a root commit
    commits: list[Commit]  # oldest first


class History:
    def __init__(self, store: Store) -> None:
        if store.repository is None:
            raise NightrailError(f"{store.root} is not in a git repository, so it has no commit to verify")
        self.store, self.git = store, store.repository.git

    def span(self, revision: str) -> Span:
        """`A..B`, or one commit."""
        if "..." in revision:
            raise NightrailError(f'"{revision}" has three dots. Give the range as START..END, such as main..HEAD')
        first, dots, last = revision.partition("..")
        if not dots:
            commit = self._commits("-1", self._resolve(revision))[0]
            return Span(commit.parent, [commit])
        start, end = self._resolve(first or "HEAD"), self._resolve(last or "HEAD")
        if not (commits := self._commits(end, f"^{start}", trusted=start)):
            raise NightrailError(f'the range "{revision}" holds no commit, so nothing was verified')
        return Span(start, commits)

    def changes(self, commit: Commit) -> list[Change]:
        """With both ends of a rename, and with what no snapshot holds, such as a submodule's commit."""
        sides = (commit.parent, commit.id) if commit.parent else ("--root", "--no-commit-id", commit.id)
        options = ("-r", "-z", "--no-renames", "--name-status", "--ignore-submodules=none")
        fields = split(self.git.run("diff-tree", *options, *sides))
        return [
            Change(self.store.outer(path), KINDS.get(status, "modified"))
            for status, path in zip(fields[::2], fields[1::2], strict=True)
        ]

    def exemptions(self, commit: Commit) -> dict[str, str]:
        """Who granted each path. Only trailers count: an item's text is quoted above them, and a proof is one line.

        A merge also has those of the commits that it brings in.
        """
        commits = (commit.id, f"^{commit.parent}") if commit.merges else ("-1", commit.id)
        values = self._format("%(trailers:key=Exempt,valueonly,unfold)", *commits).split("\n")
        return {unquoted(found[1]): found[2] for value in values if (found := _EXEMPT.fullmatch(value))}

    def stale_submodules(self, commit: Commit) -> list[str]:
        """Those that the user has checked out at another commit. A worktree gets the user's copy."""
        stale = []
        for entry in split(self.git.run("ls-tree", "-r", "-z", commit.id)):
            header, _, path = entry.partition("\t")
            folder = self.store.top / path
            is_present = header.startswith("160000") and (folder / ".git").exists()
            if is_present and Git(folder, {}).line("rev-parse", "HEAD") != header.split()[2]:
                stale.append(self.store.outer(path))
        return stale

    def _resolve(self, name: str) -> str:
        found = self.git.line("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", ok=(0, 1, 128))
        if not re.fullmatch(r"[0-9a-f]+", found):  # `^main` resolves too, to "^" and an id
            raise NotFound(f'there is no commit "{name}" in this repository. {_DEEPEN}')
        return found

    def _format(self, template: str, *commits: str) -> str:
        return self.git.line("rev-list", "--no-commit-header", f"--format={template}", *commits, "--")

    def _commits(self, *revisions: str, trusted: str | None = None) -> list[Commit]:
        listed = self._format("%H%x00%P%x00%s", "--topo-order", "--reverse", *revisions)
        rows = [line.split("\0") for line in listed.split("\n") if line]
        commits = []
        for name, seen, subject in rows:
            parents = self._recorded_parents(name)
            if parents != seen.split():  # at the edge of a shallow clone, git shows a commit as a root
                raise NightrailError(f"the parent of {name[:10]} is missing, so its changes are unknown. {_DEEPEN}")
            # Measured from the newest trusted commit in it, a merge is not blamed for that work, and cannot undo it.
            shared = self.git.line("merge-base", trusted, name, ok=(0, 1)).split() if trusted and parents[1:] else []
            commits.append(Commit(name, subject, next(iter(shared or parents), None), len(parents) > 1))
        return commits

    def _recorded_parents(self, commit: str) -> list[str]:
        headers = self.git.line("cat-file", "commit", commit).partition("\n\n")[0]
        return re.findall(r"(?m)^parent (\w+)$", headers)
