"""The ledger: its chain, and who writes it when."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from backlog.nights import BRANCH, OWN_FILE
from hypothesis import given, settings
from hypothesis import strategies as st
from sample import PASS, until

import nightrail
from nightrail.journal.ledger import FORMAT, Chain, Entry, extended, read_chain
from nightrail.journal.ledger_file import LedgerFile

LEDGER = ".nightrail/ledger.jsonl"


def entries(p, path=LEDGER):
    chain = read_chain((p.root / path).read_bytes())
    assert chain.broken is None
    return chain.entries


def story(p, path=LEDGER):
    return [(each.node or each.kind, each.status) for each in entries(p, path)]


def entry_of(text):
    return Entry(format=FORMAT, ts=1, kind="run", run_id="r", event=1, status="pass", evidence=text)


def ledger_of(texts):
    return extended(b"", Chain([]), map(entry_of, texts))


@settings(max_examples=150)
@given(st.lists(st.text(max_size=8), min_size=2, max_size=5), st.data())
def test_any_changed_byte_or_lost_line_is_named(texts, data):
    content = ledger_of(texts)
    assert [each.evidence for each in read_chain(content).entries] == texts
    at = data.draw(st.integers(0, len(content) - 2))
    other = data.draw(st.integers(0, 255).filter(lambda byte: byte != content[at] and byte not in b"\r\n"))
    changed = content[:at] + bytes([other]) + content[at + 1 :]
    assert read_chain(changed).broken.entry == content.count(b"\n", 0, at) + 1
    lines = content.splitlines(keepends=True)
    del lines[lost := data.draw(st.integers(0, len(lines) - 2))]
    assert read_chain(b"".join(lines)).broken.entry == lost + 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_ledger_that_windows_saved_is_whole_and_can_go_on(encoding):
    saved = ledger_of(["é", "b"]).decode().replace("\n", "\r\n").encode(encoding)
    assert extended(saved, read_chain(saved), [entry_of("c")]) == ledger_of(["é", "b", "c"])


def test_a_run_records_each_verdict_with_its_tree_and_a_broken_ledger_is_named(bare):
    checks = [{"name": "unit", "run": "grep -qx 2 value"}]
    bare.setup({"worker": "echo $n > value", "prover": PASS}, checks=checks, ledger=True)
    assert bare.cli("ledger").returncode == 1
    result = bare.run()
    red, green, proof, end = bare.json("ledger")["entries"]
    assert story(bare) == [("unit", "fail"), ("unit", "pass"), ("prove", "pass"), ("run", "verified")]
    assert red["tree"] != green["tree"] == proof["tree"] == end["tree"] == result["tree"]
    assert (green["command"], proof["adapter"], proof["score"]) == ("grep -qx 2 value", "shell", 0.9)
    assert result["files"] == ["value"]
    lines = bare.read(LEDGER).splitlines()
    assert hashlib.sha256(lines[0].rpartition(',"hash":')[0].encode()).hexdigest() == red["hash"] == green["prev"]
    assert "looks right" in bare.cli("ledger").stdout

    bare.write({LEDGER: "\n".join(lines).replace("looks right", "is perfect")})
    done = bare.cli("ledger", LEDGER, "--verify", "--json")
    assert done.returncode == 2 and json.loads(done.stdout)["broken"]["entry"] == 3
    refused = bare.cli("run")
    assert refused.returncode == 1 and "entry 3 is bad" in refused.stderr and bare.calls("worker") == 2


def test_without_the_key_nothing_is_written(inside):
    inside.simple("touch a")
    assert nightrail.run().verified
    assert not (inside.root / ".nightrail").exists() and not (inside.home / ".nightrail/ledgers").exists()


@pytest.mark.parametrize("path", [LEDGER, "audit/ledger.jsonl", "../out/ledger.jsonl"])
def test_resume_and_replay_add_each_verdict_once(inside, path):
    inside.simple("echo $n > value", "grep -qx 2 value", ledger=path)
    nightrail.run()
    assert story(inside, path) == [("unit", "fail"), ("run", "halted")]
    assert nightrail.resume(max_iterations=2).files == ("value",)
    assert story(inside, path)[-2:] == [("unit", "pass"), ("run", "verified")]
    inside.amend(lambda config: config["rails"].update(max_iterations=2))
    replayed = nightrail.replay()
    assert replayed.verified and inside.calls("worker") == 2
    found = entries(inside, path)
    assert found[-1].run_id == replayed.run_id and len({(each.run_id, each.event) for each in found}) == len(found)


@pytest.mark.parametrize("deed", [f'cp "$OUT/forged" {LEDGER}', "rm -r .nightrail", f"rm {LEDGER}; mkfifo {LEDGER}"])
def test_what_an_agent_does_to_the_ledger_is_undone(inside, deed):
    (inside.out / "forged").write_bytes(ledger_of(["a whole chain"]))
    inside.simple(f"[ $n = 1 ] || {{ {deed}; }}", ledger=True)
    nightrail.run()
    first, heard = entries(inside), []
    nightrail.run(on_event=heard.append)
    assert entries(inside)[:2] == first and len(entries(inside)) == 4
    assert heard[-2].code == "ledger-tampered"


def test_the_runner_does_not_follow_an_agents_link_and_catches_up_later(inside):
    inside.simple('[ $n = 2 ] || { rm -r .nightrail; ln -s "$OUT" .nightrail; }', ledger=True)
    heard = []
    assert nightrail.run(on_event=heard.append).verified
    assert heard[-2].code == "ledger-unwritten" and not (inside.out / "ledger.jsonl").exists()
    (inside.root / ".nightrail").unlink()
    nightrail.run()
    assert story(inside) == [("unit", "pass"), ("run", "verified")] * 2


def test_a_ledger_among_the_projects_files_is_forbidden_to_agents(inside):
    inside.simple("echo forged > audit.jsonl", ledger="audit.jsonl")
    assert nightrail.run().paths == ("audit.jsonl",)
    assert story(inside, "audit.jsonl") == [("run", "aborted")]


def test_a_file_that_is_no_ledger_is_never_overwritten(inside):
    inside.simple("true", ledger="README.md", files={"README.md": "# Mine\n"})
    with pytest.raises(nightrail.NightrailError, match="entry 1 is bad"):
        nightrail.run()
    assert inside.read("README.md") == "# Mine" and inside.calls("worker") == 0


def test_a_killed_runs_verdicts_come_in_with_the_next_and_its_forgery_does_not(inside):
    (inside.out / "forged").write_bytes(ledger_of(["a whole chain"]))
    hang = f'cp "$OUT/forged" {LEDGER}; touch "$OUT/hanging"; {until("never")}'
    inside.simple(
        f"echo $n > value; [ $n != 2 ] || {{ {hang} }}", "grep -qx 3 value", {"max_iterations": 2}, ledger=True
    )
    inside.kill_at("hanging")
    nightrail.run()
    assert story(inside) == [("unit", "fail"), ("unit", "pass"), ("run", "verified")]


def test_a_night_records_each_round_and_its_commit(inside):
    inside.simple(OWN_FILE, "test ! -e bad", ledger=True, backlog={"max_attempts": 1})
    for name in ("a", "b", "bad"):
        nightrail.add(f"Task {name}", id=name)
    nightrail.work()
    found = entries(inside)
    assert {each.commit for each in found} - {None} == set(inside.git("rev-list", f"HEAD..{BRANCH}").split())
    assert [(each.kind, each.status) for each in found if each.item == "bad"] == [
        ("verdict", "fail"),
        ("run", "halted"),
        ("round", "discarded"),
    ]
    assert len(found) == 10 and found[-1].kind == "night"
    assert inside.git("status", "--porcelain", "-uall") == f"?? {LEDGER}\n"


def test_writers_at_the_same_time_lose_nothing(inside):
    inside.simple("true")
    journal = Path(nightrail.run().journal)

    def write(number):
        folder = journal.parent.with_name(f"copy{number}")
        folder.mkdir()
        (folder / journal.name).write_text(journal.read_text().replace(journal.parent.name, folder.name))
        ledger = LedgerFile(inside.root, inside.root / LEDGER)
        ledger.open()
        ledger.expect(folder, in_place=bool(number % 2))
        return ledger.enter(folder, ended=True)

    with ThreadPoolExecutor(8) as threads:
        assert not any(list(threads.map(write, range(24))))
    assert sorted(each.run_id for each in entries(inside)) == sorted([f"copy{number}" for number in range(24)] * 2)
