"""Watching the ignored files of the user's folder, which no snapshot holds."""

from functools import cached_property, partial
from pathlib import Path

from nightrail.core.change import Change
from nightrail.core.globs import Globs, lineage
from nightrail.core.ignored import BUILD_OUTPUT, SETTINGS, instructs_agents, is_cache, reached
from nightrail.core.loop import Loop
from nightrail.core.path_policy import PathPolicy
from nightrail.workspace.files import files_at, remove
from nightrail.workspace.folder import Folder
from nightrail.workspace.git import joined, split
from nightrail.workspace.vault import Manifest, Vault, differences

PLACEHOLDERS = (".gitignore", ".gitkeep", ".keep")


class IgnoredFiles:
    def __init__(self, loop: Loop, policy: PathPolicy, folder: Folder, vault: Vault) -> None:
        self.policy, self.folder, self.vault = policy, folder, vault
        self.env_files = Globs(loop.rails.prod_env_files)
        self._watched = (policy.forbidden, policy.protected, self.env_files, Globs([*policy.config_paths, *SETTINGS]))
        self._files_at = partial(files_at, folder.root)
        self.entries: list[str] = []  # as last listed
        self.first_entries: set[str] = set()
        self.first: Manifest = {}
        self.now: Manifest = {}
        self._first_tree = ""

    def begin(self, tree: str, entries: list[str] | None = None, manifest: Manifest | None = None) -> None:
        """Take the ignored files as the user's: as they are now, or as a crashed run recorded them."""
        self._first_tree = tree
        self.entries = self.folder.ignored() if entries is None else entries
        self.first_entries = set(self.entries)
        self.folder.leave_out(self.entries)
        self.now = self.first = self.vault.keep(self._railed(), {}) if manifest is None else manifest

    def look(self) -> None:
        self.entries = self.folder.ignored()
        # What the user had ignored stays watched, even if the rule that ignored it is gone.
        paths = self._railed(self.first_entries.difference(self.entries)) | self.first.keys()
        self.now = self.vault.keep(paths, self.now)

    @property
    def changes(self) -> list[Change]:
        return differences(self.first, self.now)

    def restore(self, paths: list[str], aside: Path) -> None:
        self.vault.restore(paths, self.first, self.now, aside)
        self.look()

    def _railed(self, more: set[str] | None = None) -> set[str]:
        entries = [*self.entries, *(more or ())]
        found = {entry for entry in entries if instructs_agents(entry) and not entry.endswith("/")}
        for globs in self._watched:
            found |= reached(globs, entries, is_tracked=lambda name: name in self._tracked, files_at=self._files_at)
        return found

    @cached_property
    def _tracked(self) -> set[str]:
        """The folders that held real files at the start."""
        files = (path.rpartition("/") for path in self.folder.store.files(self._first_tree))
        return {
            above
            for folder in {folder for folder, _, name in files if name not in PLACEHOLDERS}
            for above in lineage(folder)
        }

    def newly_hidden(self, base: str) -> list[str]:
        """New files that are ignored only by rules which the work itself has added."""
        store = self.folder.store
        new = [entry for entry in self.entries if not is_cache(entry) and not self._was_ignored(entry)]
        rules_changed = any(path.endswith(".gitignore") for path in store.paths(base, self.folder.tree))
        if not rules_changed:
            new = [entry for entry in new if self._beside_untracked_rules(entry)]
        if not new:
            return []
        still = self._ignored_by_rules_of(base, new)
        files = [
            file
            for entry in new
            if entry not in still
            and (self.policy.forbidden.matches(entry) or BUILD_OUTPUT.isdisjoint(entry.split("/")[:-1]))
            for file in self._files_at(entry.rstrip("/"))
            if not is_cache(file) and file not in self.now
        ]
        return sorted(set(files) - self._ignored_by_rules_of(base, files))

    def _was_ignored(self, entry: str) -> bool:
        return entry in self.first_entries or any(f"{name}/" in self.first_entries for name in lineage(entry))

    def _beside_untracked_rules(self, entry: str) -> bool:
        """Whether an ignore file that ignores itself may be what hides the entry."""
        folders = lineage(entry.rpartition("/")[0])
        rules = [f"{folder}/.gitignore" for folder in folders] + [".gitignore"]
        return any(rule in self.entries for rule in rules) or (self.folder.root / entry / ".gitignore").exists()

    def _ignored_by_rules_of(self, tree: str, paths: list[str]) -> set[str]:
        store = self.folder.store
        stage = self.folder.index.with_name("rules")
        remove(stage)
        stage.mkdir()
        inner = {store.inner(path) + ("/" if path.endswith("/") else ""): path for path in paths}
        inner = {name.replace("//", "/"): path for name, path in inner.items()}
        folders = {above for name in inner for above in lineage(name.rstrip("/").rpartition("/")[0])} | {"."}
        with store.readers(tree) as (read,):
            for folder in folders:
                if (rules := read(store.outer(f"{folder}/.gitignore"))) is not None:
                    (stage / folder).mkdir(parents=True, exist_ok=True)
                    (stage / folder / ".gitignore").write_bytes(rules)
        asked = joined(f"./{name}" for name in inner)  # the dot keeps a name that starts with a colon from being magic
        found = store.git.but(stage, GIT_WORK_TREE=stage).run(
            "check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1)
        )
        return {inner[name.removeprefix("./")] for name in split(found)}
