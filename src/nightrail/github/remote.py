"""The git remote that a pull request goes through. Nothing here forces a push, or waits for a person."""

import os
import signal
import subprocess

from nightrail.core.errors import NightrailError
from nightrail.workspace.git import Repository

PATIENCE_SECONDS = 600
_FOR_THE_NETWORK = ("GIT_ASKPASS", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_ALLOW_PROTOCOL")
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "SSH_ASKPASS_REQUIRE": "force"}


class Remote:
    """That of the present branch's upstream, or else `origin`, or else the only one."""

    def __init__(self, repository: Repository) -> None:
        self.git = repository.git
        self.git.env |= {name: value for name, value in os.environ.items() if name.startswith(_FOR_THE_NETWORK)}
        self.git.env |= _NO_PROMPTS
        names = self.git.line("remote").split()
        present = self.git.line("branch", "--show-current")
        tracked = self._setting(f"branch.{present}.remote")
        self.is_alone = len(names) == 1
        self.name = next((name for name in (tracked, "origin", *names * self.is_alone) if name in names), "")
        if not self.name:
            raise NightrailError("there is no remote to push to. Add one: git remote add origin URL")
        upstream = self._setting(f"branch.{present}.merge") if tracked == self.name else ""
        self.counterpart = upstream.removeprefix("refs/heads/") or present  # the present branch's name there

    @property
    def url(self) -> str:
        return self.git.line("remote", "get-url", "--", self.name)

    def fetch(self, branch: str) -> str | None:
        """The commit of its branch, if it has that branch. No ref of the user's moves."""
        ref, purpose = f"refs/heads/{branch}", f"fetch {branch} from {self.name}"
        listed = self._reach(purpose, "ls-remote", "--", self.name, ref).splitlines()
        tip = next((line.split()[0] for line in listed if line.split()[1] == ref), None)
        if tip and not self.git.line("rev-parse", "-q", "--verify", f"{tip}^{{commit}}", ok=(0, 1)):
            untouched = ("--refmap=", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
            self._reach(purpose, "fetch", *untouched, "--", self.name, ref)
        return tip

    def push(self, commit: str, branch: str, *, trial: bool = False) -> None:
        flags = ["--no-follow-tags", "--no-recurse-submodules", *["--dry-run"] * trial]
        self._reach(f"push {branch} to {self.name}", "push", *flags, "--", self.name, f"{commit}:refs/heads/{branch}")

    def _setting(self, key: str) -> str:
        return self.git.line("config", "--get", key, ok=(0, 1))

    def _reach(self, purpose: str, *args: str) -> str:
        with self.git.start(*args) as process:
            try:
                output, errors = process.communicate(timeout=PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                raise NightrailError(f"git could not {purpose}: no answer in {PATIENCE_SECONDS} s") from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            said = [line for line in errors.decode(errors="replace").splitlines() if not line.startswith("hint:")]
            raise NightrailError(f"git could not {purpose}:\n" + "\n".join(said)[-1000:])
        return os.fsdecode(output)
