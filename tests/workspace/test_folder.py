"""Snapshots against a plain walk of the folder, under random file and git operations."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st
from sample import Sample

from nightrail.workspace.folder import Folder
from nightrail.workspace.store import Store

NAMES = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/f", "é ü", "new\nline", ":x", "-r", "n/m"])
GIT = ["add -A", "commit -qam x", "stash -uq", "reset -q --hard", "checkout -qB side", "rm -rq --cached d", "gc -q --prune=now",
       "update-index --assume-unchanged a", "update-index --skip-worktree d/a", "config core.fileMode false", "init -q n", "init -q d/e"]  # fmt: skip
OPERATIONS = st.lists(
    st.tuples(st.sampled_from(["write", "sly", "remove", "move", "link", "chmod", "exclude"]), NAMES, NAMES)
    | st.tuples(st.just("git"), st.sampled_from(GIT), st.just("")),
    min_size=1,
    max_size=6,
)


def walk(root):
    found = {}
    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*folders, *files)):
            if path.is_symlink():
                found[str(path.relative_to(root))] = os.readlink(path)
            elif path.is_file():
                found[str(path.relative_to(root))] = (path.read_bytes(), path.stat().st_mode & 0o100)
    return found


def apply(sample, verb, name, other):
    path = sample.root / name
    if verb == "git":
        subprocess.run(["git", *name.split()], cwd=sample.root, env=sample.env, capture_output=True)
    elif verb == "write":
        sample.write({name: other})
    elif verb == "sly":  # the same size and the same mtime
        status = path.stat()
        path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    elif verb == "remove":
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    elif verb == "move":
        path.rename(sample.root / other)
    elif verb == "link":
        path.symlink_to(other)
    elif verb == "chmod" and path.is_file():
        path.chmod(path.stat().st_mode ^ 0o111)
    elif verb == "exclude":
        (sample.root / ".git/info/exclude").write_text("*\n")


@settings(max_examples=80)
@example([[("remove", "d", ""), ("link", "d", "d")]])
@given(st.lists(OPERATIONS, min_size=1, max_size=3))
def test_snapshots_report_and_restore_exactly_what_a_walk_sees(turns):
    with tempfile.TemporaryDirectory() as scratch:
        sample = Sample(Path(scratch), False)
        sample.write({"a": "1", "d/a": "2", "d/e/f": "3"})
        os.utime(sample.root / "a", (1e9, 1e9))
        sample.commit()
        store = Store(Path(scratch, "store"), sample.root)
        store.folder.mkdir()
        store.open(b"")
        folder = Folder(store, sample.root, store.folder / "index")
        start, first = folder.begin(), walk(sample.root)
        for operations in turns:
            for operation in operations:
                with suppress(OSError):
                    apply(sample, *operation)
            now = walk(sample.root)
            assert set(store.paths(start, folder.snapshot())) == {
                name for name in first | now if first.get(name) != now.get(name)
            }
        folder.checkout(start)
        assert walk(sample.root) == first
