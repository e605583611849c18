"""`--pr`. A proposer is made before the run, so that whatever would stop its pull request is found before any spend."""

from pathlib import Path
from typing import Protocol

from msgspec import Struct, structs

from nightrail.backlog.branch import Branch
from nightrail.backlog.commit import Committer
from nightrail.backlog.database import Database
from nightrail.backlog.items import Items
from nightrail.core.errors import NightrailError
from nightrail.engine.context import Hooks
from nightrail.github.issue import Issue
from nightrail.github.project import Base, HostedProject, PullRequest
from nightrail.github.wording import description
from nightrail.journal.result import Result
from nightrail.journal.state import RunState
from nightrail.workspace.git import split

MOST_NAMED = 5


class Proposal(Struct, omit_defaults=True, rename="camel"):
    """The keys that `--pr` adds to `--json`, filled in as far as it got."""

    pr: str | None = None
    branch: str | None = None
    pr_error: str | None = None


class Proposer(Protocol):
    notice: str  # what the user is told first

    def propose(self, proposal: Proposal, state: RunState, result: Result, hooks: Hooks) -> None: ...


def propose(proposer: Proposer, state: RunState, result: Result, hooks: Hooks) -> Proposal:
    proposal = Proposal()
    try:
        proposer.propose(proposal, state, result, hooks)
    except (NightrailError, OSError) as error:
        proposal.pr_error = str(error)
    return proposal


class RunProposer:
    """One commit of the run's changes alone, made on the remote's own tip and checked again there."""

    def __init__(self, root: Path, issue: Issue | None) -> None:
        self._hosted, self._issue = HostedProject(root), issue
        self._committer, self._base = Committer(root), self._hosted.base()
        remote = self._hosted.remote
        remote.push(self._base.tip, "nightrail/trial-push", trial=True)
        self._onto = f"{remote.name}/{self._base.branch}"
        self._apart = self._committer.branch.tip() != self._base.tip
        self.notice = (
            f"If it verifies, its changes alone become a pull request into {self._onto}."
            + self._apart * " Your HEAD is another commit, so they must also apply and pass there."
        )

    def propose(self, proposal: Proposal, state: RunState, result: Result, hooks: Hooks) -> None:
        if not (result.verified and result.files):
            return
        if unowned := self._committer.perhaps_the_users(state, Path(result.journal), hooks):
            raise NightrailError(
                f"the work stays in your folder, because {', '.join(unowned[:MOST_NAMED])} changed where no agent "
                "was at work, and the change may be your own"
            )
        hosted, issue = self._hosted, self._issue
        branch = Branch(hosted.repository, f"refs/heads/nightrail/{result.run_id}")
        commit = self._commit(branch, state, hooks)
        proposal.branch = branch.name
        if hooks.stop.reason:
            raise NightrailError(f"it was {hooks.stop.reason}")
        hosted.remote.push(commit, branch.name)
        message = branch.git.line("log", "-1", "--no-show-signature", "--format=%B", commit)
        lead = f"Verified by nightrail in run `{result.run_id}`. Its commit, {commit}, says what checked it:"
        gaps = [f"Gap, named by {each.node}: {each.gap}" for each in result.gaps]
        body = description(f"Closes {issue.url}\n\n{lead}" if issue else lead, [message, *gaps])
        proposal.pr = hosted.open(branch.name, self._base.branch, message.partition("\n")[0], body)

    def _commit(self, branch: Branch, state: RunState, hooks: Hooks) -> str:
        loop = structs.replace(state.loop, goal=self._issue.title) if self._issue else state.loop
        branch.move("", self._base.tip, f"made from {self._onto}")
        self._committer.branch = branch
        try:
            return self._committer.commit(loop, state, hooks)
        except NightrailError as error:
            branch.git.run("update-ref", "-d", branch.ref, self._base.tip)
            hint = f"\n{self._onto} differs from your HEAD, which may be the cause." * self._apart
            raise NightrailError(f"the work stays in your folder, because on {self._onto} {error}{hint}") from None


class NightProposer:
    """The backlog's branch, for as long as all that it would publish was landed by rounds."""

    def __init__(self, root: Path, branch: str) -> None:
        self._root, self._hosted = root, HostedProject(root)
        self._branch = Branch(self._hosted.repository, f"refs/heads/{branch}")
        remote = self._hosted.remote
        # A branch that is absent is not made here: after a refusal, it would keep the commits that caused it.
        tip = remote.git.line("rev-parse", "-q", "--verify", self._branch.ref, ok=(0, 1)) or "HEAD"
        if (theirs := remote.fetch(branch)) and remote.git.run("rev-list", "-1", theirs, f"^{tip}", "--"):
            raise NightrailError(
                f"{branch} on {remote.name} has commits that yours lacks, and no push is forced. "
                "Merge them into yours and push that, or delete the branch there."
            )
        _, base = self._survey(tip)
        remote.push(tip, branch, trial=True)
        self.notice = f"What lands on {branch} becomes a pull request into {remote.name}/{base.branch}."

    def propose(self, proposal: Proposal, state: RunState, result: Result, hooks: Hooks) -> None:
        hosted, branch, tip = self._hosted, self._branch, self._branch.tip()
        latest, base = self._survey(tip)
        log = branch.git.run("log", "-z", "--reverse", "--no-show-signature", "--format=%H %B", tip, f"^{base.tip}")
        landed = self._landed()
        messages = [entry for entry in split(log) if entry.partition(" ")[0] in landed]
        if not messages or (latest and not latest.is_open and latest.tip == tip):
            return
        proposal.branch = branch.name
        hosted.remote.push(tip, branch.name)
        body = description("Each of these commits was verified by nightrail, and says what checked it:", messages)
        if latest and latest.is_open:
            proposal.pr = hosted.update(latest, body)
        else:
            proposal.pr = hosted.open(branch.name, base.branch, f"Verified work from {branch.name}", body)

    def _survey(self, tip: str) -> tuple[PullRequest | None, Base]:
        """Refuses a tip whose push would publish the user's own commits."""
        remote, name = self._hosted.remote, self._branch.name
        latest = self._hosted.latest(name)
        base = self._hosted.base(latest.base if latest and latest.is_open else None)
        if name in (base.branch, self._hosted.default_branch):
            raise NightrailError(f"work would reach {name} with no pull request. Set another backlog.branch.")
        published = [f"^{commit}" for commit in (base.tip, remote.fetch(name)) if commit]
        landed = self._landed()
        unpushed = remote.git.line("rev-list", tip, *published, "--").split()
        if own := [commit[:10] for commit in unpushed if commit not in landed]:
            source = "your HEAD" if tip == "HEAD" else name
            raise NightrailError(
                f"a pull request would publish {len(own)} commit(s) of {source} that no round landed and that "
                f"{remote.name}/{base.branch} lacks: {', '.join(own[:MOST_NAMED])}. "
                "Push them yourself first, or leave out --pr."
            )
        return latest, base

    def _landed(self) -> set[str]:
        with Database(self._root) as database:
            return {item.commit for item in Items(database).listed() if item.commit}
