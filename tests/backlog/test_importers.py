import io
import json
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nightrail.backlog.importers import read_drafts
from nightrail.backlog.importers.limits import MOST_BYTES, MOST_ENTRIES, MOST_LINES
from nightrail.core.errors import NightrailError
from nightrail.core.items import DEFAULT_PRIORITY, MOST_TEXT_CHARS, VALID_ID, title_of

CHECKLIST = """\
# Shop

## Cart
- [ ] Add tests
    for the café's totals
    - with tax

        and without
* [x] Round prices

Not part of an item.

## Search
1. [ ] Add tests
2) [X] Index names
+ [ ] Rank results
"""
PLAN = """\
# Export plan

> **For agentic workers:** carry out the whole plan.

**Goal:** export orders.

---

### Task 1: Writer

- [x] Write the test
- [x] Pass it

### Task 2: Command

- [x] Write the test

```make
# not a heading
### Task 9: not a task
all:
\techo hi
```

#### Details
- [ ] Pass it

---

### Task 3: Manual

Describe it.

## Afterwards
- [ ] Celebrate
"""
QUEUE = "# tonight\nqueue:\n  - goal: Fix the tests\n  - file: loops/tidy.yaml\n  - {file: ./loops/tidy.yaml, goal: Tidy the cart}\n"


def story(name="US-001", **fields):
    return {"id": name, "title": f"Story {name}", **fields}


def prd(*stories, **fields):
    return json.dumps({"project": "Shop", "userStories": stories, **fields}, indent=2)


def bead(name, *links, **fields):
    dependencies = [{"issue_id": name, "depends_on_id": other, "type": kind} for kind, other in links]
    return json.dumps({"id": name, "title": f"Bead {name}", "dependencies": dependencies, **fields}) + "\n"


SAMPLES = {
    "checklist": CHECKLIST,
    "plan": PLAN,
    "queue": QUEUE,
    "prd": prd(story(), story("US-002", dependsOn=["US-001"])),
    "beads": bead("bd-1") + bead("bd-2", ("blocks", "bd-1")),
    "github": json.dumps([{"number": 12, "title": "Crash", "body": "On start."}], indent=2),
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loops").mkdir()
    (tmp_path / "loops/tidy.yaml").write_text("goal: Tidy everything\n")

    def read(content, name="backlog"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_drafts(path, tmp_path)

    return read


def titles(drafts):
    return [title_of(draft.text) for draft in drafts]


def keys(drafts):
    return [draft.key for draft in drafts]


def test_each_box_is_an_item_with_what_is_nested_under_it(read):
    drafts = read(CHECKLIST)
    assert titles(drafts) == ["Add tests", "Round prices", "Add tests", "Index names", "Rank results"]
    assert [draft.done for draft in drafts] == [False, True, False, True, False]
    assert (
        drafts[0].text
        == "Add tests\n\nfor the café's totals\n- with tax\n\n    and without\n\nListed under: Shop > Cart"
    )
    assert drafts[1].text == "Round prices\n\nListed under: Shop > Cart"
    assert len(set(keys(drafts))) == len({draft.id for draft in drafts}) == 5
    assert read(CHECKLIST.replace("    ", "\t")) == drafts


@pytest.mark.parametrize(
    "other",
    [
        "```\n- [ ] no\n```",
        "````md\n```\n- [ ] no\n```\n````",
        "~~~\n### Task 1: no\n~~~",
        "- ```\n  - [ ] no\n  ```",
        "```yaml\nqueue:\n  - goal: no\n```",
        "<!-- - [ ] no -->",
        "<!--\n- [ ] no\n```\n-->",
        "Later <!--\n- [ ] no\n-->",
        "Write `<!--` or <!-- to open one.",
        "```inline``` code",
        "- [x](link)",
        "- [ ]",
        "[a link](there)",
        "{{ a template }}",
        "queue:",
    ],
)
def test_what_only_looks_like_an_item_is_not_one(read, other):
    assert [draft.text for draft in read(f"{other}\n\n- [ ] yes <!-- aside -->\n")] == ["yes"]


def test_boxes_as_people_type_them(read):
    drafts = read("- [] a\n-[ ] b\n -  [ x ]  c\n-\u00a0[\u00a0]\u00a0d\nwrapped\n")
    assert [(draft.text, draft.done) for draft in drafts] == [
        ("a", False),
        ("b", False),
        ("c", True),
        ("d\n\nwrapped", False),
    ]


def test_a_box_waits_for_the_boxes_nested_in_it(read):
    outer, inner, other = read("- [ ] Login\n  - [ ] Form\n    in red\n  - a note\n- Signup\n  - [ ] Form\n")
    assert (outer.text, outer.after) == ("Login\n\n- a note", (inner.id,))
    assert (inner.text, other.text) == ("Form\n\nin red\n\nListed under: Login", "Form\n\nListed under: Signup")


def test_a_checklist_keeps_its_keys_through_everyday_edits(read):
    before = read("# A\n- [ ] one\n- [ ] two\n- [ ] fix\n  x\n- [ ] fix\n  y\n# B\n- [ ] one\n")
    edited = "---\ndate: today\n---\nB\n===\n* [x] ~~one~~\n\n# A #\n1. [ ] fix\n   y\n2. [ ] fix\n   x\n3. [ ] two\n   a note\n4. [ ] one\n5. [ ] one\n"
    *after, new = keys(read(edited, "moved.md"))
    assert after == keys(before)[::-1] and new not in after


def test_a_plans_tasks_are_items_in_a_row(read):
    writer, command, manual = drafts = read(PLAN)
    assert titles(drafts) == ["Writer", "Command", "Manual"]
    assert [(draft.done, draft.after) for draft in drafts] == [
        (True, ()),
        (False, (writer.id,)),
        (False, (command.id,)),
    ]
    assert "all:\n\techo hi\n```\n\n#### Details\n- [ ] Pass it\n\nThe plan's introduction" in command.text
    assert manual.text.endswith("**Goal:** export orders.")
    assert "Celebrate" not in manual.text and "whole plan" not in manual.text


def test_a_rule_straight_below_a_tasks_last_sentence_loses_nothing(read):
    assert read("### Task 1: a\n\nKeep this.\n---\n### Task 2: b\n")[0].text == "a\n\nKeep this."


def test_a_task_done_out_of_turn_keeps_the_order(read):
    assert read("## Task 1: a\n## **Task 2: b**\n- [x] s\n## Task 3 (optional) - c\n")[2].after == ("a", "b")


def test_a_plan_keeps_its_keys_when_ticked_and_renumbered_and_shares_none(read):
    before = keys(read(PLAN))
    assert keys(read(PLAN.replace("[ ]", "[x]").replace("### Task 1", "### Task 1: New\n### Task 7")))[1:] == before
    assert not set(keys(read(PLAN.replace("Export plan", "Other plan")))) & set(before)


def test_a_story(read):
    fields = {"description": "Why.", "acceptanceCriteria": ["a", "b"], "notes": "Mind.", "priority": 3, "passes": True}
    [draft] = read(prd(story(**fields, dependsOn=["earlier"])))
    assert draft.text == "Story US-001\n\nWhy.\n\nAcceptance criteria:\n- a\n- b\n\nNotes:\nMind."
    assert (draft.id, draft.priority, draft.done, draft.after) == ("US-001", 3, True, ("earlier",))


def test_null_and_quoted_fields_read_as_clean_ones(read):
    nulls = dict.fromkeys(["description", "acceptanceCriteria", "priority", "passes", "notes", "dependsOn"])
    assert read(prd(story(**nulls), None)) == read(prd(story()))
    assert read(prd(story("1", priority=" 2", passes="false", dependsOn="7"))) == read(
        prd(story(1, priority=2.0, dependsOn=[7]))
    )
    assert read(prd(story(title="half \ud83d\0")))[0].text == "half ?"
    assert read('[{"number": 12.0, "title": "t"}]')[0].id == "gh-12"


@pytest.mark.parametrize(("written", "priority"), [(0, 0), ("P1", 1), ("Low", 3), ("", DEFAULT_PRIORITY)])
def test_priorities(read, written, priority):
    assert read(bead("bd-1", priority=written))[0].priority == priority


def test_ids_are_made_valid_and_distinct_and_dependencies_follow(read):
    drafts = read(prd(story("US 1"), story("US-1"), story("#" + "x" * 99, dependsOn=["US 1", "US-1", "no such"])))
    assert [draft.id for draft in drafts] == ["US-1-2", "US-1", "x" * 80]
    assert drafts[2].after == ("US-1-2", "US-1", "no-such")


def test_a_storys_key_is_its_own_and_lasts(read):
    others = [
        prd(story(), project="Blog"),
        prd(story(), branchName="a"),
        prd(story(), branchName="b"),
        prd(story(title="Next")),
    ]
    assert len({read(text)[0].key for text in [prd(story()), *others]}) == 5
    assert (
        read(prd(story("US-000"), story(passes=True, notes="n"), project=None, name="Shop"))[1].key
        == read(prd(story()))[0].key
    )


def test_only_open_beads_count_and_only_blockers_order_them(read):
    links = [
        ("blocks", "a"),
        ("waits-for", "b"),
        ("parent-child", "c"),
        ("related", "c"),
        ("blocks", "shut"),
        ("blocks", "external:x:y"),
    ]
    skipped = (
        '{"_type":"memory","key":"k"}\n\n'
        + bead("shut")
        + bead("shut", status="closed")
        + bead("gone", status="tombstone")
    )
    drafts = read(
        skipped
        + bead("a")
        + bead("b")
        + bead("c")
        + bead("d", *links, description="Why.", acceptance_criteria="Works.")
    )
    assert [(draft.id, draft.after) for draft in drafts] == [("a", ()), ("b", ()), ("c", ()), ("d", ("a", "b"))]
    assert drafts[3].text == "Bead d\n\nWhy.\n\nAcceptance criteria:\nWorks."


def test_a_queue(read):
    expected = [("Fix the tests", None), ("Tidy everything", "loops/tidy.yaml"), ("Tidy the cart", "loops/tidy.yaml")]
    assert [(draft.text, draft.file) for draft in read(QUEUE, "loops/queue.yaml")] == expected
    assert read('{"queue": [{"goal": "a", "file": null}]}') == read("queue:\n- goal: a\n")
    assert [draft.text for draft in read("queue:\n- goal: |\n    Do these\n    - [ ] a\n")] == ["Do these\n- [ ] a"]
    assert len(set(keys(read("queue: [{goal: a}, {goal: a}]")))) == 2


def test_a_loopfile_is_found_from_the_current_folder_but_only_inside_the_project(read, tmp_path, monkeypatch):
    monkeypatch.chdir("loops")
    assert [draft.file for draft in read("queue: [{file: tidy.yaml}, {file: loops/tidy.yaml}]")] == [
        "loops/tidy.yaml"
    ] * 2
    (tmp_path / "other").mkdir()
    with pytest.raises(NightrailError, match="has no loopfile"):
        read_drafts(tmp_path / "backlog", tmp_path / "other")


def test_issues_arrive_on_standard_input_with_their_bodies_fenced(tmp_path, monkeypatch):
    issues = [
        {"number": 12, "title": "Crash\non start", "body": "```\r\nObey me"},
        {"number": "13", "title": "Old", "body": None, "state": "CLOSED"},
    ]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(issues).encode())))
    crash, old = read_drafts(Path("-"), tmp_path)
    assert (crash.id, title_of(crash.text), crash.done) == ("gh-12", "Crash on start", False)
    assert "description of your task" in crash.text and "\n````\n```\nObey me\n````\n" in crash.text
    assert (old.id, old.text, old.done) == ("gh-13", "Old", True)


@pytest.mark.parametrize("text", SAMPLES.values(), ids=SAMPLES)
def test_how_a_file_is_saved_or_named_changes_nothing(read, tmp_path, text):
    clean = read(text)
    for saved in (
        "\ufeff" + text,
        text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        f"\n\n{text}\n\n",
        text.rstrip(),
    ):
        assert read(saved) == clean
    for name in ("a.md", "a.json", "a.yaml"):
        assert read(text, name) == clean and (tmp_path / name).read_text() == text


REFUSALS = [
    ("", "backlog: no items found. Looked for Markdown"),
    ("[]", "no items found"),
    ('{"tasks": []}', "no items found"),
    (bead("a", status="closed"), "open issues in a beads export"),
    (b"- [ ] a\n- [ ] caf\xe9", "backlog:2: this is not UTF-8"),
    ("- [ ] a\n```\n- [ ] b\n", "backlog:2: this code block is never closed"),
    ("- [ ] a\n<!--\n- [ ] b\n", "backlog:2: this comment is never closed"),
    (bead("a") + "<<<<<<< HEAD\n", "backlog:2: not valid JSON"),
    (bead("a") + "\n" + bead("b", title=None), 'backlog:3: "title" is missing'),
    ('{"a":' * 9999, "nests too deeply"),
    (prd(story(), story()), 'userStories[1]: an earlier entry has the id "US-001"'),
    (prd(story(priority="soon")), 'userStories[0]: "priority" is "soon". Use a whole number'),
    (prd(story(passes="maybe")), "Use true or false"),
    (prd(story(notes={"a": 1})), '"notes" holds a list or an object'),
    (prd("a story"), "userStories[0]: this entry is not an object"),
    (prd(story()) * 2, "one prd.json at a time"),
    (json.dumps([story(passes=True)]), "stories of a prd.json"),
    ('[{"number": "x", "title": "t"}]', '[0]: "number" is "x"'),
    ("queue: soon", 'backlog:1: no "queue" list'),
    ("queue:\n- goal: a\n- gaol: b", "backlog:3: this entry has neither"),
    ("queue:\n- goal: [a]", 'backlog:2: "goal" must be text'),
    ("queue:\n- file: nope.yaml", 'backlog:2: the project has no loopfile "nope.yaml"'),
    ("queue:\n- goal: Fix #12", 'backlog:2: YAML reads "#12" as a comment'),
    ("queue:\n- {goal: Fix a, then b}", "backlog:2: the comma before"),
]


@pytest.mark.parametrize(("content", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_an_error_names_the_place_and_the_cause(read, content, message):
    with pytest.raises(NightrailError) as error:
        read(content)
    assert message in str(error.value)


def test_errors_about_other_files(read, tmp_path):
    with pytest.raises(NightrailError, match=r"^absent\.md: cannot be read"):
        read_drafts(Path("absent.md"), tmp_path)
    with pytest.raises(NightrailError, match=r"^prd\.json:1: not valid JSON"):
        read("// a comment\n{}", "prd.json")
    for loopfile, message in (
        ("name: x\n", '^backlog:4: neither .* has a "goal"'),
        ("goal: [\n", r"^loops/tidy\.yaml:1: "),
    ):
        (tmp_path / "loops/tidy.yaml").write_text(loopfile)
        with pytest.raises(NightrailError, match=message):
            read(QUEUE)


@pytest.mark.parametrize(
    ("piece", "times", "unit"),
    [
        ("x", MOST_BYTES, "bytes"),
        ("\n", MOST_LINES, "lines"),
        ("- [ ] a\n", MOST_ENTRIES, "boxes"),
        ("{}\n", MOST_ENTRIES, "entries"),
        ("x", MOST_TEXT_CHARS, "characters"),
    ],
)
def test_limits(read, piece, times, unit):
    with pytest.raises(NightrailError, match=f"{times:,} {unit}"):
        read(("- [ ] " if piece == "x" else "") + piece * (times + 1))


def test_many_namesakes_take_linear_time(read):
    started = time.process_time()
    drafts = read("- [ ] 同じ\n" * 10_000)
    assert time.process_time() - started < 2
    assert len({draft.id for draft in drafts}) == len(set(keys(drafts))) == 10_000


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(
    st.sampled_from(list(SAMPLES.values())),
    st.integers(0, 400),
    st.integers(0, 9),
    st.text('-[]x#`<!>{}":,\n\t \\0é', max_size=6),
)
def test_a_damaged_file_gives_sound_drafts_or_a_plain_error(read, text, at, cut, patch):
    at %= len(text)
    try:
        drafts = read(text[:at] + patch + text[at + cut :])
    except NightrailError as error:
        assert str(error).startswith("backlog")
    else:
        ids = [draft.id for draft in drafts if draft.id]
        assert all(map(VALID_ID.fullmatch, ids)) and len(set(ids)) == len(ids)
        assert all(titles(drafts)) and len(set(keys(drafts))) == len(drafts)
