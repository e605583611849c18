"""One item's turn in a night: its round, its landing, and the keeper's word on it."""

from msgspec.structs import replace

from nightrail.backlog.briefing import order_for
from nightrail.backlog.delivery import Delivery
from nightrail.backlog.failures import describe, likeness
from nightrail.backlog.items import Item
from nightrail.backlog.keeper import Conclusion
from nightrail.backlog.rounds import RoundRequest, RoundResult
from nightrail.backlog.yard import Yard
from nightrail.core.errors import ConfigError
from nightrail.core.path_policy import PathPolicy
from nightrail.core.router import Ending
from nightrail.engine.context import Hooks
from nightrail.workspace.pool import Worktree


def shift(yard: Yard, item: Item, number: int, slot: Worktree, hooks: Hooks) -> Conclusion:
    try:
        order = order_for(yard, item, hooks.adapters)
    except ConfigError as error:
        return yard.keeper.failed(item, f"gate red: its loopfile cannot be used: {error}", str(error))
    hooks = replace(hooks, still_granted=lambda: order.door.open_paths(item))
    result = yard.crew.play(order.request, order.workshop, slot, hooks)
    if result.ended.cause == "verified":
        return Delivery(yard, item, order, result, number).land(slot, hooks)
    return _unverified(yard, item, order.request, result)._replace(ended=result.ended)


def _unverified(yard: Yard, item: Item, request: RoundRequest, result: RoundResult) -> Conclusion:
    keeper, ended = yard.keeper, result.ended
    if result.asked:
        return keeper.asked(item, result.asked, ended.reason)
    if ended.status == "blocked":
        had = request.assignment.granted if ended.cause == "blocked" else ()
        is_config = PathPolicy(request.loop).is_config  # no grant opens it, so none is asked for
        return keeper.blocked(item, [path for path in ended.paths or () if not is_config(path)], ended.reason, had)
    if ended.cause == "config" and result.kept:  # the fault may be this item's alone
        return keeper.keep(item, ended.reason, likeness=ended.reason)._replace(waits_for="another night")
    if result.kept:
        return keeper.keep(item, ended.reason)._replace(closing=Ending(ended.cause, ended.reason))
    return keeper.failed(item, describe(result), likeness(result))
