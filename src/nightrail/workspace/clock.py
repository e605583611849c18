"""Time as timeouts and budgets count it."""

import threading
import time
from collections.abc import Callable

LONGEST_GAP = 5.0  # seconds between two readings; more means that the runner was not running


class AwakeClock:
    """Seconds since it was made, less the time asleep. Read it often: a long gap counts as sleep.

    The monotonic clock already stands still in suspend. The gap covers SIGSTOP and a paused virtual machine.
    """

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._lock = threading.Lock()
        self._last_reading = now()
        self._awake = 0.0

    def elapsed(self) -> float:
        with self._lock:
            reading = self._now()
            gap, self._last_reading = reading - self._last_reading, reading
            if gap <= LONGEST_GAP:
                self._awake += gap
            return self._awake
