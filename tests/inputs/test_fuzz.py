"""Seeded damage to what each reader reads. FUZZ_TRIES=100000 makes a long search of it."""

import ast
import inspect
import json
import os
import random
from contextlib import suppress
from importlib import import_module

import pytest
from agents.calling import Caller
from sample import PASS, Sample, spends

from nightrail.agents.registry import BUILT_IN
from nightrail.backlog.importers import read_drafts
from nightrail.config.lint import lint
from nightrail.config.load import load
from nightrail.config.plan_reader import read_plan
from nightrail.core.errors import NightrailError
from nightrail.core.verdict import parse_outcome, parse_verdict
from nightrail.journal.ledger import read_chain
from nightrail.journal.reader import Reader
from nightrail.journal.result import look_at
from nightrail.workspace.process import Exit

TRIES = int(os.environ.get("FUZZ_TRIES", "300"))
SPLINTERS = [
    *(bytes([each]) for each in b"\0\xff\r\n\t \"'`\\{}[]:,-#&*!|>?%@"),
    *(b"\\ud800", b"1e999", b"-1", b"null", b"<<: ", b"&a ", b"*a", b"---\n", b"```", b"<!--", b"\xef\xbb\xbf"),
]
ODD_VALUES = [None, True, 0, -1, 1.5, 10**30, 1e308, "", "x", "a\0b", [], [None], [[]], {}, {"x": None}]
GRAPH = """graph:
  plan: {role: planner, agent: w}
  fix: &fix {role: executor, agent: w, after: plan, panel: 2, race: true}
  unit: {role: tester, run: make, after: [fix], when: "src/**/*.py"}
  judge: {role: judge, agent: w, after: unit, threshold: 0.5, prompt: Is it fast, safe, and short?}
"""
CONFIG = f"agents:\n  w: {{adapter: mock, env: {{A: b}}}}\nchecks: [x]\nprotect: ['[a-c]*']\n{GRAPH}"
BACKLOGS = [
    "# A\n- [ ] one\n  more\n  - [x] two\n```\n- [ ] no\n```\n<!-- c -->\n",
    "Intro\n### Task 1: one\n- [x] a\n### Task 2: two\n",
    '{"project": "p", "userStories": [{"id": 1, "title": "a", "priority": 2, "passes": false, "dependsOn": [2]}]}',
    '{"id": "a", "title": "a"}\n{"id": "b", "title": "b", "dependencies": [{"depends_on_id": "a", "type": "blocks"}]}',
    "queue:\n  - goal: one\n  - {file: backlog, goal: two}\n",
    '[{"number": 1, "title": "a", "body": "b"}]',
]


def damaged(content):
    rng = random.Random(1)
    for _ in range(TRIES):
        data = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            at, other = rng.randint(0, len(data)), rng.randint(0, len(data))
            data[at : at + rng.choice([0, 1, 8])] = rng.choice(
                [b"", data[other : other + 20], *rng.sample(SPLINTERS, 3)]
            )
        yield bytes(data)


def with_an_odd_value(value, rng):
    if not value or not isinstance(value, dict | list):
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    changed[key] = rng.choice(ODD_VALUES) if rng.random() < 0.2 else with_an_odd_value(value[key], rng)
    return changed


def read_each(contents, path, read):
    """What was read. Only the project's own errors may be raised, and not for every one."""
    results = []
    for content in contents:
        path.write_bytes(content)
        with suppress(NightrailError):
            results.append(read(path))
    assert results
    return results


def test_damage_to_the_rest_of_a_reply_never_makes_a_fail_pass():
    rest = b'```\nx\n```\n</think>\nVERDICT: pass\nSCORE: 9/10\n{"outcome": "blocked", "path": "a"}'
    for text in (each.decode(errors="surrogateescape") for each in damaged(rest)):
        assert parse_verdict(f"VERDICT: fail\n{text}").status != "pass"
        assert parse_verdict("> " + text.replace("\n", "\n> ")).status == "error"
        assert parse_outcome(text) is None or '"blocked"' in text


def test_a_damaged_config_or_plan_is_read_or_refused(tmp_path):
    path = tmp_path / "nightrail.yaml"
    findings = read_each(damaged(CONFIG.encode()), path, lambda path: lint(load(path).loop, root=tmp_path))
    assert all(each.message for some in findings for each in some)
    plans = read_each(damaged(GRAPH.encode()), path, lambda path: read_plan(path.read_text(errors="replace"))[0])
    assert all(node.role for plan in plans for node in plan.graph.values())


@pytest.mark.parametrize("text", BACKLOGS, ids=["checklist", "plan", "prd", "beads", "queue", "github"])
def test_a_damaged_backlog_gives_items_that_can_be_stored_or_is_refused(tmp_path, text):
    for drafts in read_each(damaged(text.encode()), tmp_path / "backlog", lambda path: read_drafts(path, tmp_path)):
        assert all(draft.text.strip() and b"\0" not in draft.text.encode() for draft in drafts)


@pytest.fixture(scope="module")
def failed_run(tmp_path_factory):
    p = Sample(tmp_path_factory.mktemp("run"), sandboxed=False)
    agents = {"worker": spends(0.1) + "echo $n > made", "prover": PASS}
    p.setup(agents, checks=["false"], rails={"max_iterations": 2}, ledger=True)
    assert p.run()["status"] == "halted"
    return p


def test_a_damaged_ledger_gives_only_entries_that_were_written(failed_run):
    content = (failed_run.root / ".nightrail/ledger.jsonl").read_bytes()
    written = read_chain(content).entries
    for chain in map(read_chain, damaged(content)):
        assert chain.entries == written[: len(chain.entries)]


def test_a_damaged_journal_of_a_failed_run_never_says_verified(failed_run, tmp_path):
    content, rng = failed_run.journal.read_bytes(), random.Random(1)
    events = [json.loads(line) for line in content.splitlines()]
    others = (
        with_an_odd_value(events, rng) if number % 2 else [events[0], *rng.choices(events, k=20)]
        for number in range(TRIES)
    )
    rewritten = ("".join(json.dumps(event) + "\n" for event in each).encode() for each in others)
    for contents in damaged(content), rewritten:
        results = read_each(contents, tmp_path / "journal.jsonl", lambda path: look_at(Reader(path))[1])
        assert "verified" not in {result.status for result in results}


def test_a_damaged_checkpoint_is_only_a_slower_read(failed_run, tmp_path, monkeypatch):
    monkeypatch.setattr("nightrail.journal.reader.CHECKPOINT_ABOVE_BYTES", 0)
    journal, checkpoint = tmp_path / "journal.jsonl", tmp_path / "checkpoint.json"
    journal.write_bytes(failed_run.journal.read_bytes())
    state = Reader(journal).fold()
    states = read_each(damaged(checkpoint.read_bytes()), checkpoint, lambda _: Reader(journal).fold())
    assert states == [state] * TRIES


class AnyObject(dict):
    """Has a random value under whichever key is asked for, so that the search follows the adapter's own code."""

    def __init__(self, rng, words, depth=0):
        self.rng, self.words, self.depth = rng, words, depth

    def __missing__(self, key):
        inner = AnyObject(self.rng, self.words, self.depth + 1) if self.depth < 4 else {}
        choices = [inner, [inner], self.rng.choice(self.words), self.rng.choice(ODD_VALUES)]
        self[key] = self.rng.choices(choices, [1, 1, 20, 1] if key in ("type", "subtype") else [3, 1, 1, 2])[0]
        return self[key]

    def get(self, key, default=None):
        return self[key]

    def __bool__(self):
        return True


@pytest.mark.parametrize("adapter", ["claude-code", "codex", "copilot-cli", "gemini", "opencode", "antigravity"])
def test_events_of_any_shape_do_not_crash_an_adapter_or_make_a_pass(tmp_path, adapter):
    module, caller, rng = import_module(f"nightrail.agents.{BUILT_IN[adapter]}"), Caller(tmp_path), random.Random(1)
    constants = (
        node.value for node in ast.walk(ast.parse(inspect.getsource(module))) if isinstance(node, ast.Constant)
    )
    words = sorted({word for word in constants if isinstance(word, str) and " " not in word})
    request = caller.request(caller.agent(adapter))
    for _ in range(TRIES // 10):
        call = module.ADAPTER.new_call(request, caller.watch)

        def execute(call=call):
            for _ in range(50):
                call.take(AnyObject(rng, words))
            call.conclude(Exit(0, "exit"))
            return Exit(0, "exit")

        call.execute = execute
        reply = call.run()
        assert parse_verdict(reply.text).status != "pass" and 0 <= reply.usage.dollars < float("inf")
