"""The process that sends one device's pushes. It outlives the runner, and ends when none waits."""

import ipaddress
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from nightrail.backlog.database import Connection
from nightrail.core.errors import NightrailError
from nightrail.journal.lock import holding
from nightrail.push import ntfy, services
from nightrail.push.devices import Notify
from nightrail.push.links import link, page_url
from nightrail.push.message import Push, Refused, Undelivered, push_folder
from nightrail.push.outbox import Outbox, Waiting, sender_lock
from nightrail.push.quiet import quiet_until

POLL_SECONDS = 0.25
ATTEMPT_SECONDS = 15


def main(name: str) -> None:
    if not push_folder().exists():  # opening the database would make the state folder anew
        return
    lock = sender_lock(name)
    with Connection() as connection, suppress(NightrailError, FileNotFoundError):
        box = Outbox(connection, name)
        # Asked again without the lock: whoever queued a push just before its release started no sender.
        while box.waits():
            with holding(lock, "another sender is at work"):
                while box.waits():
                    if not lock.exists():  # the state folder is gone
                        return
                    if waiting := box.next_due():
                        attempt(box, waiting)
                    else:
                        time.sleep(POLL_SECONDS)


def attempt(box: Outbox, waiting: Waiting) -> None:
    """The device's settings are read now, so a push that waited follows any change to them."""
    device = box.device()
    if not (device and device.push):
        box.empty()
        return
    address = link(page_url(box.connection), *waiting.push.screen)
    outcome: int | Exception | None
    try:
        with _time_limit(), _proxy_for(device.push):
            outcome = _send(device.push, device.notify, waiting.push, address)
    except (Undelivered, NightrailError) as error:
        outcome = error
    except Exception as error:  # a library's own text may quote the URL
        outcome = Undelivered(f"sending failed with {type(error).__name__}")
    with box.connection.transaction():
        if outcome is None:
            box.sent(waiting)
        elif box.device() != device:
            pass  # its settings changed meanwhile, so it is still due
        elif isinstance(outcome, Exception):
            box.failed(waiting, str(outcome), for_good=isinstance(outcome, Refused))
        else:
            box.hold(waiting, outcome)


def _send(url: str, notify: Notify, push: Push, address: str) -> int | None:
    """Returns the time until which the outbox must hold it, if it was not sent."""
    until = None if push.urgent else quiet_until(notify.quiet_hours, notify.timezone, time.time())
    # A report stays here, where a newer one can replace it. Otherwise a whole night's would arrive at dawn.
    if until and (push.kind == "report" or not ntfy.takes(url)):
        return until
    try:
        if ntfy.takes(url):
            ntfy.send(url, push, address, until)
        else:
            services.send(url, push, address)
    except Refused:
        if until:  # a server may allow only short delays
            return until
        raise
    return None


@contextmanager
def _time_limit() -> Iterator[None]:
    """A socket's timeout would not end an answer that trickles."""

    def expire(*_: object) -> None:
        raise Undelivered(f"the service gave no answer in {ATTEMPT_SECONDS} seconds")

    before = signal.signal(signal.SIGALRM, expire)
    signal.alarm(ATTEMPT_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


@contextmanager
def _proxy_for(url: str) -> Iterator[None]:
    """No proxy can reach this machine's loopback. urllib and apprise's requests both heed `no_proxy`."""
    before = dict(os.environ)
    if _is_loopback(url):
        os.environ["no_proxy"] = "*"
    try:
        yield
    finally:
        os.environ.pop("no_proxy", None)
        os.environ.update(before)


def _is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host.rpartition(".")[2] == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


if __name__ == "__main__":
    main(sys.argv[1])
