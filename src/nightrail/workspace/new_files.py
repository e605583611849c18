"""Showing a check in the user's folder the work's new files, where it asks git for the files.

The user's index is not to be touched, and GIT_INDEX_FILE would mislead the repositories that tests make. So a
script stands before git on PATH, and gives those few commands a copy of the index that lists the new files.
"""

import hashlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from nightrail.workspace.files import replace_with
from nightrail.workspace.git import Repository, joined, program

SCRIPT = """\
folder=. option= word=
for word; do
  case $option:$word in
    -C:/*) folder=$word option= ;;
    -C:*) folder=$folder/$word option= ;;
    -c:*) option= ;;
    :-[Cc]) option=$word ;;
    :--git-dir* | :--work-tree* | :[!-]*) break ;;
  esac
done
case $word in diff | grep | ls-files) ;; *) exec "$git" "$@" ;; esac
[ -z "$GIT_INDEX_FILE" ] && [ "$("$git" -C "$folder" rev-parse --absolute-git-dir 2>/dev/null)" = "$git_dir" ] ||
  exec "$git" "$@"
copy=$(mktemp -d) || exit 128
trap 'rm -rf "$copy"' EXIT
[ ! -f "$git_dir/index" ] || cp -p "$git_dir/index" "$copy"
GIT_INDEX_FILE=$copy/index GIT_OBJECT_DIRECTORY=$copy GIT_ALTERNATE_OBJECT_DIRECTORIES=$objects "$git" -C "$top" \\
  --literal-pathspecs -c core.splitIndex=false add -N --force --sparse --pathspec-file-nul --pathspec-from-file="$new"
GIT_INDEX_FILE=$copy/index "$git" "$@"
"""


def showing_new_files(repository: Repository, paths: Sequence[str], area: Path) -> str:
    """The PATH for such a check. `paths` are as git names them, and the check must be able to read `area`."""
    listing = joined(paths)
    folder = area / f"git-{hashlib.sha256(listing).hexdigest()[:16]}"
    folder.mkdir(exist_ok=True)
    places = {
        "git": program(),
        "top": repository.top,
        "git_dir": repository.git_dir.resolve(),
        "objects": repository.common_dir / "objects",
        "new": folder / "new",
    }
    settings = " ".join(f"{name}={shlex.quote(str(place))}" for name, place in places.items())
    replace_with(folder / "new", listing)
    replace_with(folder / "git", os.fsencode(f"#!/bin/sh\n{settings}\n{SCRIPT}"), 0o700)
    return os.pathsep.join([str(folder), *os.get_exec_path()])
