"""Which project a folder belongs to, and where its config is."""

from os import PathLike
from pathlib import Path

from nightrail.core.errors import ConfigError
from nightrail.core.loop import CONFIG_NAMES


def find_project(cwd: Path) -> tuple[Path, Path | None]:
    """The project's root and its config file, looking upwards from `cwd` as far as the top of the repository."""
    cwd, home = cwd.resolve(), Path.home().resolve()
    for folder in (cwd, *cwd.parents):
        # A dotfiles repository or a stray config must not turn the whole home folder into the project.
        if folder != cwd and home.is_relative_to(folder):
            break
        if found := configs_in(folder):
            return folder, found[0]
        if is_repository_top(folder):
            return folder, None
    return cwd, None


def is_repository_top(folder: Path) -> bool:
    """An empty .git is none: codex leaves one in the temporary folder."""
    return (folder / ".git" / "HEAD").exists() or (folder / ".git").is_file()


def root_of(cwd: "str | PathLike[str] | None") -> Path:
    folder = Path(cwd or Path.cwd())
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder")
    return find_project(folder)[0]


def configs_in(folder: Path) -> list[Path]:
    """The config files of one folder. The first is the one in force."""
    return [folder / name for name in CONFIG_NAMES if (folder / name).is_file()]
