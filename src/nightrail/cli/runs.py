"""Finding the run that a command is about."""

from pathlib import Path

from nightrail.config.find import find_project
from nightrail.journal.home import JOURNAL, find_run
from nightrail.journal.reader import Reader


def project_root() -> Path:
    return find_project(Path.cwd())[0]


def reader_of(run_id: str | None) -> Reader:
    return Reader(find_run(project_root(), run_id) / JOURNAL)
