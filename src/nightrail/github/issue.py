"""`--from-issue`: a goal from an issue, which anyone may have written."""

import re
from pathlib import Path
from typing import NamedTuple

from nightrail.backlog.importers.github import drafts
from nightrail.backlog.importers.records import Record
from nightrail.config.findings import quoted
from nightrail.core.commit_message import closing_nothing
from nightrail.core.errors import NightrailError
from nightrail.core.injection import instruction_like
from nightrail.github.gh import Gh

_SHORT = re.compile(r"(?:(?P<repository>\w[\w.-]*/[\w.-]+)#|#)?(?P<number>[0-9]{1,9})", re.ASCII)
_URL = re.compile(r"(?P<url>https?://[\w.:-]+/[\w.-]+/[\w.-]+/issues/[0-9]{1,9})(?:[/?#].*)?", re.ASCII)


class Issue(NamedTuple):
    url: str
    title: str
    goal: str
    warnings: list[str]


def read_issue(reference: str, root: Path) -> Issue:
    arguments = _arguments(reference.strip())
    fields = Gh(root).json(
        "issue", "view", *arguments, "--json", "number,title,body,state,url", purpose=f"read issue {reference}"
    )
    issue = Record(fields, None, "")
    number, url, title = issue.required("number"), issue.required("url"), closing_nothing(issue.text("title"))
    if not _URL.fullmatch(url):
        raise NightrailError(f"{url} is not an issue")
    # The title is as untrusted as the body, so both go where the importer fences them off.
    text = f"{title}\n\n{issue.text('body')}"
    framed = Record({"number": number, "title": f"Do what GitHub issue {number} asks", "body": text}, None, "")
    warnings = [f"issue {number} has text that reads like an order: {each}" for each in instruction_like(text)]
    if issue.text("state").lower() == "closed":
        warnings.append(f"issue {number} is closed")
    return Issue(url, title, next(drafts([framed])).text, warnings)


def _arguments(reference: str) -> list[str]:
    if match := _URL.fullmatch(reference):
        return [match["url"]]
    if match := _SHORT.fullmatch(reference):
        return [match["number"], *([f"--repo={match['repository']}"] if match["repository"] else [])]
    raise NightrailError(f"{quoted(reference)} names no issue. Give its number, OWNER/REPO#NUMBER or its URL.")
