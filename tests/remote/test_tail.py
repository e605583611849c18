from hypothesis import given
from hypothesis import strategies as st

from nightrail.remote.api import streams


def test_a_stream_resumes_at_the_next_event_wherever_the_blocks_end(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BATCH_BYTES", 16)
    journal = tmp_path / "journal.jsonl"

    @given(st.lists(st.integers(1, 40), max_size=20), st.integers(0, 20), st.integers(0, 400))
    def resumes(widths, after, written):
        lines = [b"x" * width + b"\n" for width in widths]
        tail, sent = streams.Tail(journal, after), b""
        for content in b"".join(lines)[:written], b"".join(lines):
            journal.write_bytes(content)
            sent += b"".join(iter(tail.read, None))
        assert sent == b"".join(b"id: %d\ndata: %b\n" % each for each in list(enumerate(lines, 1))[after:])

    resumes()
