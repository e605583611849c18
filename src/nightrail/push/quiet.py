"""Quiet hours, by the clock on the wall."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from nightrail.core.errors import NightrailError

DAY_MINUTES = 24 * 60
_CLOCK = r"([01]?[0-9]|2[0-3]):([0-5][0-9])"


def zone_of(name: str | None) -> ZoneInfo | None:
    """None is the machine's."""
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError, ImportError, TypeError):
        raise NightrailError(f'there is no time zone {name!r:.60}. Give a name such as "Europe/Berlin".') from None


def window_of(hours: str) -> tuple[int, int]:
    """The minute of the day at which they begin, and how many minutes they last."""
    if not (match := re.fullmatch(f"{_CLOCK}-{_CLOCK}", hours)):
        raise NightrailError(f'{hours!r:.60} cannot be read as quiet hours. Write them as "22:00-07:00".')
    start, end = (int(match[group]) * 60 + int(match[group + 1]) for group in (1, 3))
    if start == end:
        raise NightrailError(f'the quiet hours "{hours}" end as they begin. Give two different times.')
    return start, (end - start) % DAY_MINUTES


def quiet_until(hours: str | None, timezone: str | None, now: float) -> int | None:
    """When the quiet hours end, in epoch seconds, if it is quiet now."""
    if not hours:
        return None
    (start, length), zone = window_of(hours), zone_of(timezone)

    def is_quiet(moment: int) -> bool:
        clock = datetime.fromtimestamp(moment, zone)
        return (clock.hour * 60 + clock.minute - start) % DAY_MINUTES < length

    # Minute by minute, because on the night that the clocks change, the end may come twice or not at all.
    moment = int(now // 60) * 60
    while is_quiet(moment):
        moment += 60
    return moment if moment > now else None
