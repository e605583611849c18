"""Telling a credential from an ordinary setting."""

import re

SHORTEST = 8
_WORD = re.compile(r"\w*(KEY|TOKEN|SECRET|PASSWORD)|PASS(WD|PHRASE)?|CREDENTIALS?|AUTH|COOKIE|DSN|PAT|SK|WEBHOOK")
_PLAIN_ENDINGS = ("URL", "URI", "HOST", "DOMAIN", "NAME", "EMAIL", "PATH", "FILE", "SOCK", "TYPE", "METHOD", "HEADER")
URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# The CLIs keep their logins in files that nightrail does not read.
PROVIDERS_TOKEN = re.compile(r"\b(?:sk-ant-|sk-proj-|[sr]k_live_|gh[pousr]_|github_pat_|ya29\.|AIza)[\w-]{20,}")
TOKEN_LIKE = re.compile(rf"{PROVIDERS_TOKEN.pattern}|\b(?:sk-\w|eyJ[\w-]{{8,200}}\.eyJ)[\w.-]{{20,}}")


def secrets_in(name: str, value: str) -> list[str]:
    """The parts of a variable's value that are credentials."""
    words = re.split(r"[\W_]+", name.upper())
    is_plain = value.startswith("/") or (words[-1] in _PLAIN_ENDINGS and "WEBHOOK" not in words)
    named = [value] if any(map(_WORD.fullmatch, words)) and not is_plain else []
    return [each for each in (*named, *URL_PASSWORD.findall(value)) if _is_distinctive(each)]


def is_credential(name: str, value: str) -> bool:
    return bool(secrets_in(name, value) or TOKEN_LIKE.search(value))


def looks_random(value: str) -> bool:
    return any(not (run.isalpha() or run.isdigit()) for run in re.findall(r"[A-Za-z0-9]{20,}", value))


def _is_distinctive(value: str) -> bool:
    """A password such as "postgres" is also a word."""
    return len(value) >= (2 * SHORTEST if value.isalpha() else SHORTEST)
