"""The repository on GitHub that a remote leads to, and its pull requests."""

from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from nightrail.core.errors import NightrailError
from nightrail.github.gh import Gh
from nightrail.github.remote import Remote
from nightrail.github.wording import renewed
from nightrail.workspace.git import find_repository


class PullRequest(NamedTuple):
    number: int
    url: str
    is_open: bool
    base: str
    tip: str
    body: str


class Base(NamedTuple):
    branch: str
    tip: str


class HostedProject:
    def __init__(self, root: Path) -> None:
        if not (repository := find_repository(root)):
            raise NightrailError(f"{root} is not in a git repository, so no pull request can be made")
        self.repository, self.remote, self._gh = repository, Remote(repository), Gh(repository.top)
        self._gh.env.pop("GH_REPO", None)  # the pull request must be where its branch is
        # Left to itself, gh follows ssh's aliases; but among several remotes it may pick another.
        which = [] if self.remote.is_alone else ["--", self.remote.url]
        found = self._gh.json(
            *("repo", "view", "--json", "url,nameWithOwner,defaultBranchRef", *which),
            purpose=f"find the repository of {self.remote.name}",
        )
        self._host, self._name = urlsplit(found["url"]).netloc, found["nameWithOwner"]
        self.default_branch = (found["defaultBranchRef"] or {}).get("name", "")

    def base(self, wanted: str | None = None) -> Base:
        """What to merge into: the present branch if the remote has it, or else the default one."""
        for branch in filter(None, dict.fromkeys((wanted, self.remote.counterpart, self.default_branch))):
            if tip := self.remote.fetch(branch):
                return Base(branch, tip)
        raise NightrailError(f"{self.remote.name} has no branch to merge into. Push yours first.")

    def latest(self, branch: str) -> PullRequest | None:
        """The branch's open pull request, or else its newest."""
        query = urlencode({"head": f"{self._name.partition('/')[0]}:{branch}", "state": "all"})
        found = [_pull_request(each) for each in self._pulls("GET", f"?{query}", "list the pull requests")]
        return max(found, key=lambda each: (each.is_open, each.number), default=None)

    def open(self, branch: str, base: str, title: str, body: str) -> str:
        payload = {"head": branch, "base": base, "title": title, "body": body}
        return _pull_request(self._pulls("POST", "", "open the pull request", payload)).url

    def update(self, request: PullRequest, body: str) -> str:
        if (body := renewed(request.body, body)) != request.body:
            self._pulls("PATCH", f"/{request.number}", f"update {request.url}", {"body": body})
        return request.url

    def _pulls(self, method: str, tail: str, purpose: str, payload: object = None) -> Any:
        request = (f"--hostname={self._host}", f"--method={method}", f"repos/{self._name}/pulls{tail}")
        return self._gh.json("api", *request, *["--input=-"] * bool(payload), purpose=purpose, payload=payload)


def _pull_request(fields: Any) -> PullRequest:
    return PullRequest(
        number=fields["number"],
        url=fields["html_url"],
        is_open=fields["state"] == "open",
        base=fields["base"]["ref"],
        tip=fields["head"]["sha"],
        body=fields["body"] or "",
    )
