"""What in a project deserves a rail, and what its worktrees need."""

import re
from pathlib import Path
from typing import NamedTuple

from nightrail.config.files import is_env_file, project_files, text_of

PROD_PATTERNS = ["herokuapp", "amazonaws", ".render.com", "supabase.co", ".neon.tech"]
_CI = (
    *(".github/workflows/", ".github/actions/", ".gitea/workflows/", ".forgejo/workflows/", ".circleci/"),
    *(".buildkite/", ".gitlab-ci.yml", ".travis.yml", "Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml"),
)
_MIGRATIONS = re.compile(r"(.*?/)??([Mm]igrations|db/migrate|db/migration|alembic/versions)/")
_VERSION_FILE = re.compile(r"""\b(?:version[-_]file|write_to) *= *["'](.+?)["']""")  # hatch-vcs, setuptools-scm
_TEST_FOLDERS = frozenset({"test", "tests", "spec", "__tests__", "fixtures", "testdata"})


class Survey(NamedTuple):
    env_files: list[str]
    ci: list[str]
    migrations: list[str]
    generated: tuple[str, ...] = ()  # files that an install writes, and without which the code does not load


def survey(root: Path) -> Survey:
    files = list(project_files(root))
    folders = dict.fromkeys(found[0] for path in files if (found := _MIGRATIONS.match(path)))
    return Survey(
        env_files=list(filter(is_env_file, files)),
        ci=[path for path in _CI if (root / path).exists()],
        migrations=[folder for folder in folders if _TEST_FOLDERS.isdisjoint(folder.split("/"))],
        generated=tuple(sorted(set(files).intersection(_VERSION_FILE.findall(text_of(root / "pyproject.toml"))))),
    )


def as_glob(path: str) -> str:
    """A glob for one path, whatever its name. Bytes that are not UTF-8 cannot be written in the config."""
    glob = re.sub("[\ud800-\udfff]", "?", path)
    return f"./{glob}" if glob.startswith("!") else glob
