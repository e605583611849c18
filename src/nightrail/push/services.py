"""Every other push service, through the optional apprise."""

import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

from nightrail.core.errors import NightrailError
from nightrail.core.extras import how_to_install
from nightrail.push.message import Push, Undelivered

if TYPE_CHECKING:
    from apprise import Apprise

# A device chooses its URL, and must gain no hold on this machine by it.
LOCAL_SCHEMES = {
    "blink1",
    "cups",
    "dbus",
    "gio",
    "glib",
    "gnome",
    "kde",
    "macosx",
    "qt",
    "swiftdialog",
    "syslog",
    "windows",
}
FILE_PARAMETER = r"[?&;]\s*(template|\w*file|pgp\w+)\s*="


def service_at(url: str) -> "Apprise":
    if not (match := re.match(r"([A-Za-z0-9]{1,32})://", url)):
        raise NightrailError(
            "a push URL is an ntfy topic's, as in https://ntfy.example.com/TOPIC, or one of apprise's."
        )
    scheme = match[1].lower()
    if scheme in LOCAL_SCHEMES:
        raise NightrailError(f"{scheme}:// acts on the machine that runs nightrail, so it cannot be a push URL.")
    if named := re.search(FILE_PARAMETER, unquote(url).replace("+", " "), re.IGNORECASE):
        raise NightrailError(f'a push URL cannot have "{named[1]:.20}", which can name a file on this machine.')
    try:
        from apprise import Apprise, AppriseAsset
    except ImportError:
        raise NightrailError(f"{scheme}:// needs apprise. {how_to_install('apprise')}") from None
    asset = AppriseAsset(async_mode=False)
    asset.http_redirects = False
    # One service. `add` would split the text into several URLs, of which only the first was looked at.
    try:
        service = Apprise.instantiate(url, asset=asset)
    except Exception:  # each of its plugins has a parser of its own
        service = None
    if service is None:
        raise NightrailError(f"apprise cannot use this {scheme}:// URL. Its docs give the form for each service.")
    return Apprise(service, asset=asset)


def send(url: str, push: Push, address: str) -> None:
    service = service_at(url)
    from apprise import NotifyFormat, NotifyType

    kind = NotifyType.FAILURE if push.critical else NotifyType.WARNING if push.kind == "alert" else NotifyType.INFO
    # Declared as text, so that it is escaped for the services that take markup.
    if not service.notify(f"{push.body}\n{address}", push.title, kind, NotifyFormat.TEXT):
        raise Undelivered("apprise could not deliver it. Check the URL, and that the service is up.")
