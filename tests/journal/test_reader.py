import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightrail.core.events import FORMAT, NodeEnded, PassStarted, RunStarted
from nightrail.core.loop import Loop
from nightrail.journal.reader import JournalError, Reader
from nightrail.journal.state import RunState
from nightrail.journal.writer import Journal


def write(path, passes, reply="ok"):
    journal = Journal(Reader(path), 0)
    state = RunState.begin(journal.append(RunStarted(format=FORMAT, run_id="r", root="/", loop=Loop(), tree="t")))
    for number in range(1, passes + 1):
        state.apply(journal.append(PassStarted(iteration=number)))
        state.apply(journal.append(NodeEnded(node="n", role="executor", iteration=number, tree="t", reply=reply)))
    journal.close(state)
    return state


def test_a_checkpoint_gives_the_same_state_and_hides_no_damage(tmp_path):
    path = tmp_path / "journal.jsonl"
    state = write(path, 20, "x" * 100_000)
    assert (tmp_path / "checkpoint.json").exists()
    assert Reader(path).fold() == state
    with path.open("r+b") as file:
        file.seek(500_000)
        file.write(b"\0")
    with pytest.raises(JournalError, match=r"journal.jsonl:11: the journal is damaged"):
        Reader(path).fold()


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "j").write_text(json.dumps({"type": "run.started", "format": FORMAT + 1}) + "\n")
    with pytest.raises(JournalError, match=f"format {FORMAT + 1}"):
        Reader(tmp_path / "j").fold()


@given(st.data())
def test_a_journal_cut_anywhere_reads_up_to_the_cut_and_can_be_appended_to(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("cut") / "journal.jsonl"
    write(path, 3, "é\n")
    content = path.read_bytes()
    kept = content[: data.draw(st.integers(content.index(b"\n") + 1, len(content)))]
    path.write_bytes(kept + b"\0" * data.draw(st.integers(0, 9)))
    reader = Reader(path)
    state = reader.fold()
    journal = Journal(reader, state.seq)
    journal.append(PassStarted(iteration=9))
    journal.close(state)
    assert [event.seq for event in Reader(path).events()] == list(range(1, kept.count(b"\n") + 2))
