"""Files as editors, Windows and PowerShell save them."""

import pytest

from nightrail.backlog.importers import read_drafts
from nightrail.config.bench import load_bench
from nightrail.config.files import text_of
from nightrail.config.load import load
from nightrail.core.errors import NightrailError


def drafts(path):
    return read_drafts(path, path.parent)


FILES = {
    "nightrail.yaml": ("goal: |\n  Café\n  menu\nchecks:\n  - make\n", load),
    "bench.yaml": ("name: Café\nrepeat: 2\nconfigs:\n  - {id: a, loopfile: bench.yaml}\n", load_bench),
    "todo.md": ("# Café\n- [ ] One\n  more\n  - [x] Two\n", drafts),
    "issues.json": ('[\n{"number": 1, "title": "Café", "body": "b"}\n]\n', drafts),
    "beads.jsonl": ('{"id": "a", "title": "Café"}\n{"id": "b", "title": "Two"}\n', drafts),
    "queue.yaml": ("queue:\n  - goal: Café\n", drafts),
    ".env": ("NAME=Café\nDB=x\n", text_of),
}


@pytest.mark.parametrize("name", FILES)
def test_encodings_and_line_ends_change_nothing(tmp_path, name):
    (text, read), path = FILES[name], tmp_path / name
    path.write_bytes(text.encode())
    clean = read(path)
    for encoding in "utf-8", "utf-8-sig", "utf-16", "utf-16-be":
        for line_end in "\n", "\r\n", "\r":
            path.write_bytes(text.replace("\n", line_end).encode(encoding))
            assert read(path) == clean


def test_a_no_break_space_in_a_queue_is_named(tmp_path):
    (tmp_path / "queue.yaml").write_bytes("queue:\n  - goal:\xa0Fix it\n".encode())
    with pytest.raises(NightrailError, match=r"queue.yaml:2: .* no-break space"):
        drafts(tmp_path / "queue.yaml")
