"""Showing a check the files that the work has added and deleted, where it asks git for the files.

The user's index is not to be touched, no one index suits both `ls-files` and `diff` after a deletion, and
GIT_INDEX_FILE would mislead the repositories that tests make. So a script stands before git on PATH, and gives those
few commands a copy of the index that is up to date.
"""

import hashlib
import os
import shlex
from collections.abc import Collection
from pathlib import Path

from nightrail.workspace.files import replace_with
from nightrail.workspace.folder import Folder
from nightrail.workspace.git import joined, program, split

TOUCHED = "touched"  # beside the folder's index
PRUNE_ABOVE = 200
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
added=1 deleted=
case $word in
  diff | diff-files | diff-index) ;;
  grep) deleted=1 ;;
  ls-files)
    deleted=1
    for word; do
      case $word in --others) added= ;; --deleted) deleted= ;; --) break ;; --*) continue ;; esac
      case $word in -*o*) added= ;; esac
      case $word in -*d*) deleted= ;; esac
    done ;;
  *) exec "$git" "$@" ;;
esac
[ -z "$GIT_INDEX_FILE" ] && [ "$("$git" -C "$folder" rev-parse --absolute-git-dir 2>/dev/null)" = "$git_dir" ] ||
  exec "$git" "$@"
give_up() { # an exit code would pass for "no match" in `! git grep`
  echo "nightrail: git cannot be shown the work's files, so the check is ended" >&2
  rm -rf "$copy"
  kill 0
}
copy=$(mktemp -d) || give_up
trap 'rm -rf "$copy"' EXIT
(
  set -e
  cd "$top"
  [ ! -f "$git_dir/index" ] || cp -p "$git_dir/index" "$copy"
  mkdir "$copy/info"
  printf '%s\\n' "$objects" > "$copy/info/alternates"
  export GIT_INDEX_FILE="$copy/index" GIT_OBJECT_DIRECTORY="$copy"
  set -- "$git" --literal-pathspecs -c core.splitIndex=false -c index.sparse=false
  if [ "$deleted" ]; then
    xargs -0 "$@" ls-files -z --deleted -- < "$touched" > "$copy/paths"
    "$@" update-index -z --force-remove --stdin < "$copy/paths"
  fi
  if [ "$added" ]; then
    xargs -0 "$@" ls-files -z --others --exclude-standard -- < "$touched" > "$copy/paths"
    [ ! -s "$copy/paths" ] || "$@" add -N --force --sparse --pathspec-file-nul --pathspec-from-file="$copy/paths"
  fi
)
[ $? = 0 ] || give_up
GIT_INDEX_FILE=$copy/index "$git" -c index.sparse=false "$@"
"""


def remember_touched(folder: Folder, base: str, tree: str) -> set[str]:
    """What this run and earlier ones have changed, as git names the paths."""
    store, record = folder.store, folder.index.with_name(TOUCHED)
    earlier = set(split(record.read_bytes())) if record.exists() else set()
    paths = set(map(store.inner, store.paths(base, tree)))
    is_long = len(earlier - paths) > PRUNE_ABOVE  # a path that has been committed does no harm but to speed
    paths |= earlier.intersection(map(store.inner, store.uncommitted(tree))) if is_long else earlier
    if paths != earlier:
        replace_with(record, joined(paths))
    return paths


def showing_files(top: Path, git_dir: Path, objects: Path, paths: Collection[str], area: Path) -> str:
    """The folder to put first on PATH. The places are as the check sees them, and it must be able to read `area`."""
    listing = joined(sorted(paths))
    first = area / f"git-{hashlib.sha256(bytes(top) + listing).hexdigest()[:16]}"
    first.mkdir(exist_ok=True)
    places = {"git": program(), "top": top, "git_dir": git_dir, "objects": objects, "touched": first / TOUCHED}
    settings = " ".join(f"{name}={shlex.quote(str(place))}" for name, place in places.items())
    replace_with(first / TOUCHED, listing)
    replace_with(first / "git", os.fsencode(f"#!/bin/sh\n{settings}\n{SCRIPT}"), 0o700)
    return str(first)
