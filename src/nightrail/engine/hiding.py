"""Finding new files that the work has hidden from git with ignore rules of its own."""

from nightrail.core.globs import Globs, lineage
from nightrail.core.ignored import BUILD_OUTPUT, is_cache
from nightrail.workspace.files import files_at, remove
from nightrail.workspace.folder import Folder
from nightrail.workspace.git import joined, split


def newly_hidden(folder: Folder, base: str, new: list[str], forbidden: Globs) -> list[str]:
    """The files in the `new` ignored entries that the ignore rules of `base` would not have hidden."""

    def is_by_product(entry: str) -> bool:
        is_environment = (folder.root / entry / "pyvenv.cfg").exists()
        built = is_environment or not BUILD_OUTPUT.isdisjoint(entry.split("/")[:-1])
        return is_cache(entry) or (built and not forbidden.matches(entry))

    new = [entry for entry in new if not is_by_product(entry)]
    if not any(path.endswith(".gitignore") for path in folder.store.paths(base, folder.tree)):
        new = [entry for entry in new if (folder.root / entry / ".gitignore").exists()]
    if not new:
        return []
    still = _ignored_by_rules_of(folder, base, new)
    files = [
        file
        for entry in new
        if entry not in still
        for file in files_at(folder.root, entry.rstrip("/"))
        if not is_cache(file)
    ]
    return sorted(set(files) - _ignored_by_rules_of(folder, base, files))


def _ignored_by_rules_of(folder: Folder, tree: str, paths: list[str]) -> set[str]:
    store, stage = folder.store, folder.index.with_name("rules")
    remove(stage)
    stage.mkdir()
    inner = {store.inner(path.rstrip("/")) + "/" * path.endswith("/"): path for path in paths}
    folders = {above for name in inner for above in lineage(name.rstrip("/").rpartition("/")[0])} | {"."}
    with store.readers(tree) as (read,):
        for name in folders:
            if (rules := read(store.outer(f"{name}/.gitignore"))) is not None:
                (stage / name).mkdir(parents=True, exist_ok=True)
                (stage / name / ".gitignore").write_bytes(rules)
    asked = joined(f"./{name}" for name in inner)  # the dot keeps a name that starts with a colon from being magic
    found = store.git.but(stage, GIT_WORK_TREE=stage).run(
        "check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1)
    )
    return {inner[name.removeprefix("./")] for name in split(found)}
