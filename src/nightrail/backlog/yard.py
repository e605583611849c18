"""What the rounds of a night share."""

from typing import NamedTuple

from nightrail.backlog.crew import Crew
from nightrail.backlog.keeper import Keeper
from nightrail.backlog.landing import Landing
from nightrail.core.events import Origin
from nightrail.engine.wallet import Wallet
from nightrail.engine.workshop import Workshop


class Yard(NamedTuple):
    workshop: Workshop
    origin: Origin
    keeper: Keeper
    landing: Landing
    crew: Crew
    purse: Wallet
    red_base: dict[str, str]  # the output of each check that failed on the branch, until it passes there
