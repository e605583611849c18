"""The folders of hidden checks, which only the sandbox can keep from agents."""

from pathlib import Path

from nightrail.core.errors import ConfigError
from nightrail.core.graph import nodes_of
from nightrail.core.loop import Loop
from nightrail.workspace.store import Store


def hidden_folders(loop: Loop, store: Store, sandboxed: bool) -> list[Path]:
    folders = []
    for name, node in nodes_of(loop).items():
        if not node.hidden:
            continue
        folder = (store.root / Path(node.hidden).expanduser()).resolve()
        if not sandboxed:
            raise ConfigError(
                f'the check "{name}" is hidden, but with no sandbox any agent could read {node.hidden}. '
                "Install bubblewrap and leave the sandbox on, or remove `hidden`."
            )
        if not folder.is_dir() or store.root.is_relative_to(folder):
            raise ConfigError(f'the check "{name}" has `hidden: {node.hidden}`, which must be a folder of its tests')
        folders.append(folder)
    return folders


def leaks(folders: list[Path], store: Store) -> list[Path]:
    """The user's git objects, if hidden tests could be read out of them."""
    repository = store.repository
    inside = [f":(literal){folder}" for folder in folders if folder.is_relative_to(store.top)]
    if not (repository and inside):
        return []
    known = repository.git.run("ls-files", "--", *inside) or repository.git.run(
        "rev-list", "--all", "-1", "--", *inside
    )
    return [repository.common_dir / name for name in ("objects", "modules", "lfs")] if known else []
