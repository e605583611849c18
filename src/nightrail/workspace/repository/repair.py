"""The steps that bring a repository back to its record."""

import os
import shutil
import stat
import time
from functools import cached_property
from pathlib import Path

from nightrail.workspace.git import Git, GitError
from nightrail.workspace.repository import config, files
from nightrail.workspace.repository.files import Entry, Places, Saved
from nightrail.workspace.repository.refs import KEPT, STASH, Refs, checked_out_elsewhere, descends, read_refs

_LOCK_GRACE_S = 0.2
_REASON = "nightrail: put back"
_ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_COMMITTER_NAME": "nightrail",
    "GIT_COMMITTER_EMAIL": "nightrail@localhost",
}


class Repair:
    """git is not run in the repository until `settings` has made its config and hooks the user's again."""

    def __init__(self, places: Places, saved: Saved, saved_index: Path, scratch: Path, replaced: Path) -> None:
        self.notes: list[str] = []
        self.tampered = self.stashed = self._trusted = False
        self._places, self._saved, self._saved_index = places, saved, saved_index
        self._scratch, self._replaced = scratch, replaced
        self._outside = Git(scratch, _ISOLATED | {"GIT_DIR": os.devnull})

    @property
    def _git(self) -> Git:
        if not self._trusted:
            raise GitError("its config or hooks could not be put back, so git was not run.")
        return self._outside.but(GIT_DIR=self._places.git_dir, GIT_WORK_TREE=self._scratch)

    def settings(self) -> None:
        old, new = files.select(self._saved, self._places.settings), files.read(self._places.settings)
        path = self._places.config
        additions: list[config.Setting] = []
        only_tracking = False
        if path in old and path in new and old[path] != new[path] and old[path].mode == new[path].mode:
            was, now = (config.settings(self._outside, side[path].content) for side in (old, new))
            additions = config.harmless_additions(was, now)
            if stat.S_ISREG(old[path].mode) and [each for each in now if each not in additions] == was:
                old[path], additions = new[path], []
            # Deleting or renaming a branch takes its tracking settings along.
            only_tracking = set(was) != set(now) and all(config.is_tracking(each, was) for each in {*was} ^ {*now})
        differing = _differing(old, new)
        self.tampered = any(each != path or not only_tracking for each in differing)
        self._put_back(old, new, "Put back git's own files")
        self._trusted = True
        for key, value in additions:
            self._outside.run("config", "--file", path, "--add", "--", key, value)

    def locks(self) -> None:
        def new_locks() -> list[str]:
            paths = (path for path, _ in files.walk(self._places.locks + self._places.refs))
            return [path for path in paths if path.endswith(".lock") and os.fsencode(path) not in self._saved]

        if new_locks():
            time.sleep(_LOCK_GRACE_S)  # an editor's `git status` holds one for a moment
            self._put_back({}, files.read(new_locks()), "Removed the locks that git left")

    def operation(self) -> None:
        old, new = files.select(self._saved, self._places.operation), files.read(self._places.operation)
        for path in _differing(old, new):
            if path.lower().endswith("autostash") and path in new:
                self._keep(new[path].content.decode(errors="replace").strip())
                self.stashed = True
        self._put_back(old, new, "Put back the state of git's merge or rebase")

    def refs(self) -> None:
        self._make_recognisable()
        if files.select(self._saved, self._places.refs) == files.read(self._places.refs):
            return
        old, new = self._recorded_refs, read_refs(self._git)
        elsewhere = checked_out_elsewhere(self._git, new.branch) - {old.branch}
        if new.head and new.head != old.head and not (new.branch and new.branch == old.branch):
            self.notes.append(f"The commit that HEAD had moved to is kept as {self._keep(new.head)}.")
        for name in old.tips | new.tips:
            was, now = old.tips.get(name), new.tips.get(name)
            if was != now and name != STASH and self._must_go_back(name, was, now, elsewhere):
                self._move_back(name, was, now)
        self._head(old, new)
        self._stash(old, new, elsewhere)

    def _must_go_back(self, name: str, was: str | None, now: str | None, elsewhere: set[str]) -> bool:
        if name.startswith("refs/replace/"):
            self.tampered = True
            return True
        if name == self._recorded_refs.branch or now is None:
            return True
        if was is None or (name.startswith("refs/heads/") and descends(self._git, now, was)):
            return False
        if name in elsewhere:  # the user amended or rebased it in another worktree
            self._keep(was)
        return name not in elsewhere

    def _move_back(self, name: str, was: str | None, now: str | None) -> None:
        kept = f"; what it held is kept as {self._keep(now)}" if now else ""
        loose = f"{self._places.common_dir}/{name}"
        if now is None and os.path.isfile(loose):  # a damaged ref, which git refuses to update
            self._displace(loose, None, files.read([loose])[loose])
        try:
            update = (name, was, now or "") if was else ("-d", name, now or "")
            self._git.run("update-ref", "--no-deref", "-m", _REASON, *update)
        except GitError as error:
            self.notes.append(f"Could not put {name} back at {was}: {' '.join(str(error).split())}")
        else:
            self.notes.append(f"Put {name} back at {was[:12]}{kept}." if was else f"Removed {name}{kept}.")

    def _head(self, old: Refs, new: Refs) -> None:
        if old.branch and old.branch != new.branch:
            self._git.run("symbolic-ref", "-m", _REASON, "HEAD", old.branch)
        elif not old.branch and (new.branch or old.head != new.head):
            self._git.run("update-ref", "--no-deref", "-m", _REASON, "HEAD", old.head)
        else:
            return
        self.notes.append(f"Put HEAD back on {old.branch or old.head[:12]}.")

    def _stash(self, old: Refs, new: Refs, elsewhere: set[str]) -> None:
        if STASH in old.tips and not old.stashes and old.tips[STASH] != new.tips.get(STASH):
            self.notes.append(f"Could not put back the stash {old.tips[STASH]}: git has pruned it.")
        known = {stash.commit for stash in old.stashes}
        added = [stash for stash in new.stashes if stash.commit not in known]
        wanted = [stash for stash in added if stash.branch in elsewhere] + old.stashes
        if wanted == new.stashes:
            return
        for stash in added:
            kept = self._keep(stash.commit)
            if stash not in wanted:
                self.stashed = True
                self.notes.append(f"A new stash is kept as {kept}.")
        self._git.run("update-ref", "-d", STASH)
        for stash in reversed(wanted):
            message = ("-m", stash.message) if stash.message else ()
            dated = self._git.but(GIT_COMMITTER_DATE=f"@{stash.date}")
            dated.run("update-ref", "--create-reflog", *message, STASH, stash.commit)
        self.notes.append("Put back the stash list.")

    def index(self) -> None:
        current, saved = self._places.index, self._saved_index / "index"
        for shared in self._saved_index.glob("sharedindex.*"):
            if not os.path.exists(home := f"{self._places.git_dir}/{shared.name}"):
                shutil.copy2(shared, home)
        if os.path.isfile(current) and saved.exists() and files.content(current) == saved.read_bytes():
            return
        regular = os.path.isfile(current) or not os.path.lexists(current)
        if regular and (staged := self._staged(current)) is not None and staged == self._staged(str(saved)):
            return
        entry = files.read([str(saved)]).get(str(saved))
        self._displace(current, entry, files.read([current]).get(current))
        if entry:
            shutil.copystat(saved, current)
        self.notes.append("Put back git's index.")

    def _staged(self, index: str) -> bytes | None:
        """An index's entries and flags, without the file times that `git status` refreshes. None if it is damaged."""
        git = self._git.but(GIT_INDEX_FILE=index)
        try:
            return git.run("ls-files", "--stage", "--sparse", "-v", "-z")
        except GitError:
            return None

    def _make_recognisable(self) -> None:
        """git takes a folder for a repository only if it has refs/ and a well-formed HEAD."""
        os.makedirs(f"{self._places.common_dir}/refs", exist_ok=True)
        head = [self._places.head]
        old, new = files.select(self._saved, head), files.read(head)
        if old != new and not (os.path.isfile(head[0]) and self._git.run("rev-parse", "--git-dir", ok=(0, 128))):
            self._put_back(old, new, "Put back a damaged file")

    @cached_property
    def _recorded_refs(self) -> Refs:
        """git reads the recorded files in a copy of the repository's layout, whichever way it stores refs."""
        places, mirror = self._places, str(self._scratch)
        for path, entry in files.select(self._saved, places.refs).items():
            files.write(mirror + path, entry)
        recorded_config = self._saved.get(os.fsencode(places.config))
        linked = recorded_config and stat.S_ISLNK(recorded_config.mode)
        files.write(
            mirror + places.config, Entry(0o100600, files.content(places.config)) if linked else recorded_config
        )
        os.makedirs(f"{mirror}{places.common_dir}/refs", exist_ok=True)
        if places.git_dir != places.common_dir:
            Path(mirror + places.git_dir, "commondir").write_bytes(os.fsencode(mirror + places.common_dir))
        objects = f"{places.common_dir}/objects"
        return read_refs(self._git.but(GIT_DIR=mirror + places.git_dir, GIT_OBJECT_DIRECTORY=objects))

    def _keep(self, commit: str) -> str:
        name = f"{KEPT}/{commit[:12]}"
        self._git.run("update-ref", "--", name, commit, ok=(0, 128))  # 128: the object is gone already
        return name

    def _put_back(self, old: dict[str, Entry], new: dict[str, Entry], what: str) -> None:
        differing = _differing(old, new)
        for path in differing:
            self._displace(path, old.get(path), new.get(path))
        if differing:
            names = ", ".join(ascii(self._places.name(path))[1:-1] for path in differing[:5])
            more = f" and {len(differing) - 5} more" if len(differing) > 5 else ""
            copies = f"; copies of what was there are in {self._replaced}" if self._replaced.exists() else ""
            self.notes.append(f"{what}: {names}{more}{copies}.")

    def _displace(self, path: str, wanted: Entry | None, found: Entry | None) -> None:
        if found and not stat.S_ISDIR(found.mode):
            # A plain file without its mode, so that a planted hook or link is inert.
            files.write(str(self._replaced / self._places.name(path)), Entry(0o100600, found.content))
        files.write(path, wanted)


def _differing(old: dict[str, Entry], new: dict[str, Entry]) -> list[str]:
    """A folder comes before its contents. One that was merely made, as `git gc` makes info/, is no difference."""
    return [
        path
        for path in sorted(old | new)
        if old.get(path) != new.get(path) and not (path.endswith("/info") and path not in old and _is_folder(new[path]))
    ]


def _is_folder(entry: Entry) -> bool:
    return stat.S_ISDIR(entry.mode)
