"""Where tools keep their caches and their sockets."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

# By program: the variable that moves its folder, the folder's usual place in HOME, and the caches in it.
# The rest of such a folder holds settings and installed programs, which later run outside the sandbox.
_TOOL_CACHES = (
    ("bun", "BUN_INSTALL", ".bun", ("install/cache",)),
    ("cargo", "CARGO_HOME", ".cargo", ("registry", "git")),
    ("dotnet", "", ".nuget", ("packages",)),
    ("go", "GOPATH", "go", ("pkg",)),
    ("gradle", "GRADLE_USER_HOME", ".gradle", ("caches", "daemon", "native", "notifications", "workers", ".tmp")),
    ("mvn", "", ".m2", ("repository",)),
    ("npm", "npm_config_cache", ".npm", ("_cacache", "_logs")),
    ("pnpm", "PNPM_HOME", ".local/share/pnpm", ("store",)),
    ("sbt", "", ".ivy2", ("cache",)),
    ("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry", ("cache", "index", "metadata")),
)
_CACHE_VARIABLES = ("GOCACHE", "GOMODCACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "YARN_CACHE_FOLDER")

# Build tools write these into node_modules, which a worktree only borrows.
SCRATCH_IN_BORROWED = (".cache", ".tmp", ".vite", ".vite-temp")

_SYSTEM_SOCKETS = (
    "/run/containerd/containerd.sock",
    "/run/dbus/system_bus_socket",
    "/run/docker.sock",
    "/run/podman/podman.sock",
    "/run/screen",
    "/run/systemd/private",
    "/var/run/docker.sock",
)
_RUNTIME_SOCKETS = ("bus", "docker.sock", "gcr", "gnupg", "keyring", "openssh_agent", "podman", "systemd")
_HOME_SOCKETS = (".docker/desktop/docker.sock", ".docker/run/docker.sock")
_GPG_SOCKETS = ("S.gpg-agent", "S.gpg-agent.browser", "S.gpg-agent.extra", "S.gpg-agent.ssh")


def find_program(name: str, env: Mapping[str, str]) -> str | None:
    """Like shutil.which, but deaf to relative entries of PATH."""
    candidates = (f"{folder}/{name}" for folder in env.get("PATH", os.defpath).split(os.pathsep) if folder[:1] == "/")
    return next((path for path in candidates if os.access(path, os.X_OK) and os.path.isfile(path)), None)


def named_by(env: Mapping[str, str], *variables: str) -> list[Path]:
    """The absolute paths among the values of `variables`."""
    return [Path(env[name]) for name in variables if os.path.isabs(env.get(name, ""))]


def caches(env: Mapping[str, str]) -> list[Path]:
    """The caches to make writable. Those of installed tools are created: in a read-only HOME the tool cannot."""
    wanted = [*_folder(env, "XDG_CACHE_HOME", ".cache"), *named_by(env, *_CACHE_VARIABLES)]
    for program, variable, usual, names in _TOOL_CACHES:
        for folder in _folder(env, variable, usual):
            if folder.is_dir() or find_program(program, env):
                wanted += [folder / name for name in names]
    for cache in wanted:
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
    return wanted


def environments_in_caches(env: Mapping[str, str]) -> list[Path]:
    """The user's own environments that a tool keeps among its caches."""
    return [cache / "pypoetry/virtualenvs" for cache in _folder(env, "XDG_CACHE_HOME", ".cache")]


def sockets(env: Mapping[str, str]) -> Iterator[Path]:
    """Sockets, and folders of them, whose servers run commands or lend the user's keys."""
    yield from map(Path, _SYSTEM_SOCKETS)
    for temp in (Path("/tmp"), *named_by(env, "TMUX_TMPDIR")):
        yield temp / f"tmux-{os.getuid()}"
    for runtime in (Path(f"/run/user/{os.getuid()}"), *named_by(env, "XDG_RUNTIME_DIR")):
        yield from (runtime / name for name in _RUNTIME_SOCKETS)
    for home in named_by(env, "HOME"):
        yield from (home / name for name in _HOME_SOCKETS)
    for gnupg in _folder(env, "GNUPGHOME", ".gnupg"):
        yield from (gnupg / name for name in _GPG_SOCKETS)
    addresses = (
        env.get("SSH_AUTH_SOCK", ""),
        env.get("TMUX", "").partition(",")[0],
        env.get("DOCKER_HOST", "").removeprefix("unix://"),
        env.get("DBUS_SESSION_BUS_ADDRESS", "").removeprefix("unix:path=").partition(",")[0],
    )
    yield from (Path(address) for address in addresses if os.path.isabs(address))


def _folder(env: Mapping[str, str], variable: str, usual: str) -> list[Path]:
    """A tool's folder, or none when neither its variable nor HOME says where that is."""
    moved = env.get(variable) or env.get(variable.upper(), "")
    if os.path.isabs(moved):
        return [Path(moved.partition(os.pathsep)[0])]  # GOPATH is a list
    return [home / usual for home in named_by(env, "HOME") if home.is_dir()]
