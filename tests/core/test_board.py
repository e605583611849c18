"""The scheduler's rules, over random graphs, verdicts and orders of finishing."""

from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.core.board import SETTLED, Board, Facts
from nightrail.core.graph import Graph
from nightrail.core.loop import Loop, Node, Tally, VerdictRule
from nightrail.core.verdict import Verdict

POLICIES = st.sampled_from(["all-pass", Tally(quorum=1), Tally(quorum=3), Tally(weighted=0.5), Tally(weighted=1)])


@st.composite
def boards(draw):
    nodes = {}
    for number in range(draw(st.integers(1, 8))):
        role = draw(st.sampled_from(["executor", "tester", "tester", "critic", "judge", "gate"]))
        nodes[f"n{number}"] = Node(
            role=role,
            after=draw(st.lists(st.sampled_from(list(nodes)), max_size=3, unique=True)) if nodes else [],
            required=draw(st.sampled_from([True, True, False])),
            weight=draw(st.sampled_from([1, 1, 3])),
            panel=draw(st.sampled_from([None, None, 3])) if role == "critic" else None,
            probe=draw(st.booleans()),
        )
    policy = draw(POLICIES)
    graph = Graph.of(Loop(graph=nodes, verdict=VerdictRule(policy=policy)))
    return Board(graph, graph.pass_phase, policy)


def play(board, fates, data, on_start=lambda step, facts: None):
    verdicts, running = {}, set()
    while True:
        facts = Facts(dict(verdicts), set(running))
        if all(board.survey(facts)[step.id].state in SETTLED for step in board.writers):
            facts = Facts(dict(verdicts), set(running), final=True)
        places = board.survey(facts)
        ready = [name for name, place in places.items() if place.state in ("ready", "holding")]
        if not (ready or running):
            return facts, places
        name = data.draw(st.sampled_from([*ready, *sorted(running)]))
        if name in running:
            running.remove(name)
            is_writer = board.graph[name].kind == "writer"
            verdicts[name] = Verdict("fail") if not fates[name] else None if is_writer else Verdict("pass")
        else:
            assert all(places[parent].state in SETTLED for parent in board.graph[name].inputs)
            on_start(board.graph[name], facts)
            running.add(name)


def deserves(board, fates):
    """The contract's rule, stated afresh: would the pass verify if every step were run?"""
    ayes = [step for step in board.voters if fates[step.id]]
    if not ayes or not all(fates[step.id] for step in board.steps if step.kind == "writer" or step.vetoes):
        return False
    if board.policy == "all-pass":
        return len(ayes) == len(board.voters)
    if board.policy.quorum:
        return len(ayes) >= board.policy.quorum
    return sum(step.node.weight for step in ayes) >= board.policy.weighted * sum(
        step.node.weight for step in board.voters
    )


def fates_for(board, data):
    return {step.id: data.draw(st.sampled_from([True, True, True, False])) for step in board.steps}


@settings(max_examples=400)
@given(boards(), st.data())
def test_every_walk_ends_and_skipping_never_changes_the_outcome(board, data):
    fates = fates_for(board, data)
    facts, places = play(board, fates, data)
    assert all(place.state in SETTLED for place in places.values())
    if board.verified(facts):
        assert deserves(board, fates)
    elif all(fates[step.id] for step in board.steps if step.kind == "approval"):  # a rejection bars what follows it
        assert not deserves(board, fates)


@settings(max_examples=400)
@given(boards(), st.data())
def test_nothing_starts_below_a_rejection_and_no_review_once_it_is_moot(board, data):
    def on_start(step, facts):
        above = board.graph.where(board.graph.ancestors[step.id])
        assert all(each.id in facts.verdicts and not facts.failed(each.id) for each in above if each.kind == "approval")
        if step.kind in ("review", "approval") and facts.final:
            assert deserves(board, {each.id: not facts.failed(each.id) for each in board.steps})

    play(board, fates_for(board, data), data, on_start)
