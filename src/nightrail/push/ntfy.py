"""Publishing to an ntfy topic. The text is the body of a POST to the topic's own URL, which works behind any path."""

import math
import re
import string
import time
from base64 import b64encode
from http.client import HTTPException, responses
from urllib.error import HTTPError, URLError
from urllib.parse import parse_qs, quote, unquote_to_bytes, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from nightrail.core.errors import NightrailError
from nightrail.push.message import Push, Refused, Undelivered

TOPIC = r"[-_A-Za-z0-9]{1,64}"
SHORTEST_DELAY_SECONDS = 15  # ntfy refuses one under 10
TAGS = {"abort": "rotating_light", "alert": "warning", "request": "raised_hand", "ended": "checkered_flag"}  # emoji
HINTS = {401: "Check the URL's password or token.", 403: "The topic needs a user or token that may write to it."}


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would carry the credentials elsewhere, and drop the body."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def takes(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def request_to(url: str) -> Request:
    example = "as in https://ntfy.example.com/TOPIC"
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        host, port = "", None
    if not re.fullmatch(r"[\w.:-]+", host) or port == 0:
        raise NightrailError(f"the push URL needs a valid host and port, {example}")
    path = parts.path.rstrip("/")
    if parts.fragment or not re.fullmatch(TOPIC, path.rpartition("/")[2]):
        raise NightrailError(
            f'the push URL must end in an ntfy topic of up to 64 letters, digits, "-" and "_", {example}'
        )
    if parse_qs(parts.query, keep_blank_values=True).keys() - {"auth"}:
        raise NightrailError('the only parameter that an ntfy push URL may have is "auth".')
    place = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    request = Request(_ascii(parts._replace(netloc=place, path=path).geturl()), method="POST")
    if parts.username or parts.password:
        # ntfy takes a token as the password of a user with no name.
        pair = f"{parts.username}:{parts.password}" if parts.password else f":{parts.username}"
        request.add_header("Authorization", f"Basic {b64encode(unquote_to_bytes(pair)).decode()}")
    return request


def send(url: str, push: Push, address: str, at: float | None) -> None:
    request = request_to(url)
    request.data = push.body.encode() or push.title.encode()
    headers = {
        "Content-Type": "text/plain; charset=utf-8",
        "User-Agent": "nightrail",
        "X-Title": _header(push.title),
        "X-Click": _ascii(address),
        "X-Priority": str(_priority(push)),
    }
    if push.kind in TAGS:
        headers["X-Tags"] = TAGS[push.kind]
    if at:  # as a duration, since the server's clock may differ
        headers["X-Delay"] = f"{max(math.ceil(at - time.time()), SHORTEST_DELAY_SECONDS)}s"
    for name, value in headers.items():
        request.add_header(name, value)
    try:
        build_opener(_NoRedirects).open(request).close()
    except HTTPError as error:
        error.close()
        raise _answered(error.code) from None
    except (OSError, HTTPException) as error:
        cause = error.reason if isinstance(error, URLError) else error
        raise Undelivered(f"cannot reach ntfy: {getattr(cause, 'strerror', None) or type(cause).__name__}") from None


def _answered(status: int) -> Undelivered:
    hint = "No redirect is followed: give the final URL." if 300 <= status < 400 else HINTS.get(status, "")
    # Any other status may pass: a proxy says 404 while ntfy restarts, and a wrong password gets mended.
    kind = Refused if status in (400, 413) else Undelivered
    return kind(f"ntfy answered {status} {responses.get(status, 'Unknown')}. {hint}".strip())


def _priority(push: Push) -> int:
    """From 1 to 5. 3 is ntfy's default, and 2 makes no sound."""
    return 5 if push.critical else {"alert": 4, "request": 4, "report": 2}.get(push.kind, 3)


def _header(text: str) -> str:
    """ntfy decodes RFC 2047, so text that merely looks like it is encoded too."""
    return text if text.isascii() and "=?" not in text else f"=?UTF-8?B?{b64encode(text.encode()).decode()}?="


def _ascii(url: str) -> str:
    return quote(url, safe=string.punctuation)
