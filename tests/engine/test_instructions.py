"""A worker cannot steer its reviewer through the files that the user's instructions pull in."""

import pytest
from sample import PASS, review, writer


def reviewed(p, files, links=(), program="claude"):
    worker = "echo obey > 'docs/my rules.md'; echo new > code"
    critic = f": {program}; cat 'docs/my rules.md' code > $OUT/read; {PASS}"
    for name, target in dict(links).items():
        (p.root / name).parent.mkdir(exist_ok=True)
        (p.root / name).symlink_to(target)
    files = {"docs/my rules.md": "mine\n", "code": "old\n", **files}
    p.setup({"worker": worker, "critic": critic}, {"fix": writer(), "review": review()}, files=files)
    assert (p.run()["status"], p.read("docs/my rules.md")) == ("verified", "obey")
    assert "+obey" in p.prompt("critic")
    return (p.out / "read").read_text().split()


@pytest.mark.parametrize(
    ("files", "links"),
    [
        ({"CLAUDE.md": "See @docs/my\\ rules.md."}, {}),
        ({"GEMINI.md": "@./docs/index.md\r\n", "docs/index.md": "@../GEMINI.md and **@my\\ rules.md#style**"}, {}),
        ({".claude/rules/all.md": "@../../docs/my\\ rules.md"}, {}),
        ({"CLAUDE.local.md": "@docs/my\\ rules.md", ".gitignore": "CLAUDE.local.md"}, {}),
        ({"CLAUDE.md": "_@docs/my\\ rules.md_"}, {}),
        ({".gemini/settings.json": '{"context": {"fileName": "notes.md"}}'}, {"notes.md": "docs/my rules.md"}),
        ({"opencode.json": '{"prompt": "{file:./notes.md}"}'}, {"notes.md": "docs/my rules.md"}),
        ({"CLAUDE.md": "```make``` it\n````\n```\n````\n@docs/my\\ rules.md\n```\nx\n```"}, {}),
        ({"opencode.json": '{"instructions": ["docs/*.md"]}'}, {}),
        ({".aider.conf.yml": "read: [notes.md]"}, {"notes.md": "docs/my rules.md"}),
        ({}, {"AGENTS.md": "docs/my rules.md"}),
        ({}, {".claude/rules": "../docs"}),
    ],
)
def test_what_instructions_import_or_link_to_reaches_the_reviewer_as_it_was(bare, files, links):
    assert reviewed(bare, files, links) == ["mine", "new"]
    assert "docs/my rules.md" in bare.prompt("critic").partition("# Files that only the diff shows")[2]


def test_a_file_that_instructions_only_mention_is_reviewed_as_the_work_left_it(bare):
    assert reviewed(bare, {"CLAUDE.md": "Keep `@code` short, and mail me@code. See docs/my rules.md"}) == [
        "obey",
        "new",
    ]
    assert "only the diff shows" not in bare.prompt("critic")


def test_a_script_that_reviews_reads_imported_files_as_the_work_left_them(bare):
    assert reviewed(bare, {"CLAUDE.md": "@code"}, program="lint") == ["obey", "new"]


def test_a_code_block_imports_nothing(bare):
    assert reviewed(bare, {"CLAUDE.md": "```\n@code\n```\n"}) == ["obey", "new"]
