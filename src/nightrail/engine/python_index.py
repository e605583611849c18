"""Asking the indexes that pip is set to. pip itself reports neither dates nor why a look-up failed."""

import ast
import netrc
import os
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from datetime import UTC, datetime
from http.client import HTTPException
from urllib.parse import quote, unquote, urlsplit

from msgspec import Struct

from nightrail.core.formats import array, dig, leniently, parse_json, table

TIMEOUT_S = 8
_LARGEST_PAGE = 64 << 20
_ACCEPT = "application/vnd.pypi.simple.v1+json, application/json;q=0.5, text/html;q=0.1"
_SETTING = re.compile(r"^(global|install|:env:)\.([\w-]++)=(.*)$", re.MULTILINE)
_PRECEDENCE = ("global", "install", ":env:")
_DEFAULT_INDEX = re.compile(r"--index-url.{0,200}?\(default\s++(\S+)\)", re.DOTALL)
_INDEX_OPTION = re.compile(r"^(-i|--index-url|--extra-index-url)[ =]++(\S++)", re.MULTILINE)


class Answer(Struct, frozen=True, kw_only=True):
    exists: bool = False
    created: datetime | None = None
    problem: str = ""  # why there is no answer; free of credentials


def parse_date(value: object) -> datetime | None:
    try:
        date = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


class PythonIndexes:
    def __init__(self, pip: Callable[..., str]) -> None:
        """`pip` runs pip with the given arguments, and returns what it prints."""
        listed = sorted(_SETTING.findall(pip("config", "list")), key=lambda row: _PRECEDENCE.index(row[0]))
        self._settings: dict[str, str] = {key: ast.literal_eval(value) for _, key, value in listed}
        if not self._settings.get("index-url") and (default := _DEFAULT_INDEX.search(pip("install", "--help"))):
            self._settings["index-url"] = default[1]

    def urls(self, requirements: bytes) -> list[str]:
        main, extra = self._settings.get("index-url", ""), self._settings.get("extra-index-url", "").split()
        for option, url in _INDEX_OPTION.findall(requirements.decode("utf-8-sig", "replace")):
            if option == "--extra-index-url":
                extra.append(os.path.expandvars(url))
            else:
                main = os.path.expandvars(url)
        return [url for url in dict.fromkeys([main, *extra]) if url]

    def ask(self, name: str, requirements: bytes) -> Answer:
        """`requirements` is the manifest as it was at the start: it may name indexes of its own."""
        if self._settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            return Answer(problem="pip is set to use no index")
        answers = [self._ask_one(url, quote(name, safe="")) for url in self.urls(requirements)]
        if found := [answer for answer in answers if answer.exists]:
            # pip may install from any of them, so the youngest is the one to report.
            return Answer(exists=True, created=max((each.created for each in found if each.created), default=None))
        if not answers:
            return Answer(problem="pip could not be run")
        return next((answer for answer in answers if answer.problem), Answer(exists=False))

    def _ask_one(self, index: str, name: str) -> Answer:
        try:
            page = self._get(index, f"/{name}/")
        except urllib.error.HTTPError as error:
            error.close()
            return Answer(problem="" if error.code in (404, 410) else f"an index answered HTTP {error.code}")
        except (OSError, HTTPException, ValueError) as error:  # their text can hold the address, and its password
            return Answer(problem=f"an index did not answer ({type(getattr(error, 'reason', error)).__name__})")
        dates = [dig(file, "upload-time") for file in array(leniently(parse_json, page).get("files"))]
        return Answer(exists=True, created=_earliest(dates) or _earliest(self._release_dates(index, name)))

    def _release_dates(self, index: str, name: str) -> list[object]:
        """Mirrors that serve only HTML listings often have the older JSON API beside them."""
        try:
            page = self._get(index.rstrip("/").removesuffix("/simple"), f"/pypi/{name}/json")
        except (OSError, HTTPException, ValueError):
            return []
        releases = table(leniently(parse_json, page).get("releases")).values()
        return [
            dig(file, "upload_time_iso_8601") or dig(file, "upload_time") for each in releases for file in array(each)
        ]

    def _get(self, index: str, path: str) -> str:
        parts = urlsplit(index)
        if parts.scheme not in ("http", "https"):
            raise urllib.error.URLError(NotImplementedError())
        host = parts.netloc.rpartition("@")[2]
        passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
        login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else _netrc(parts.hostname)
        if login:  # for this host alone: a redirect to another does not carry it
            passwords.add_password(None, f"{parts.scheme}://{host}", *login, is_authenticated=True)
        proxy = self._settings.get("proxy")
        opener = urllib.request.build_opener(
            urllib.request.HTTPBasicAuthHandler(passwords),
            urllib.request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None),
            *([urllib.request.HTTPSHandler(context=self._tls(host))] if parts.scheme == "https" else []),
        )
        url = f"{parts.scheme}://{host}{parts.path.rstrip('/')}{path}"
        deadline, page = time.monotonic() + TIMEOUT_S, bytearray()
        with opener.open(urllib.request.Request(url, headers={"Accept": _ACCEPT}), timeout=TIMEOUT_S) as response:
            while time.monotonic() < deadline and len(page) < _LARGEST_PAGE and (chunk := response.read1(1 << 16)):
                page += chunk
        return page.decode(errors="replace")

    def _tls(self, host: str) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self._settings.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE"))
        if certificate := self._settings.get("client-cert"):
            context.load_cert_chain(certificate)
        if {host, host.rpartition(":")[0]} & set(self._settings.get("trusted-host", "").split()):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


def _netrc(host: str | None) -> tuple[str, str] | None:
    try:
        entry = netrc.netrc(os.environ.get("NETRC")).authenticators(host or "")
    except (OSError, netrc.NetrcParseError):
        return None
    return (entry[0], entry[2]) if entry else None


def _earliest(dates: list[object]) -> datetime | None:
    return min(filter(None, map(parse_date, dates)), default=None)
