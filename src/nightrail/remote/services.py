"""What the handlers of one server share."""

import time
from collections import deque

from starlette.requests import Request

from nightrail.backlog.database import Connection
from nightrail.push.devices import Devices
from nightrail.remote.catalog import Catalog
from nightrail.remote.watcher import Watcher

MOST_WRONG_CODES, WRONG_CODE_SECONDS = 10, 60


class Services:
    def __init__(self) -> None:
        self.connection = Connection()
        self.devices, self.catalog, self.watcher = Devices(self.connection), Catalog(self.connection), Watcher()
        self.wrong_codes: deque[float] = deque(maxlen=MOST_WRONG_CODES)

    @property
    def pairing_is_paused(self) -> bool:
        return len(self.wrong_codes) == MOST_WRONG_CODES and time.monotonic() - self.wrong_codes[0] < WRONG_CODE_SECONDS


def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services
