"""The interlocks and the red rails, with the sandbox and without."""

import os
import sys

import pytest
from sample import PASS, Sample, check, review, writer

DB = {"files": {"db/schema": "mine\n"}, "rails": {"forbidden_paths": ["db/"]}}


def state_of(p):
    return [
        p.git(*args.split())
        for args in ("status --porcelain", "diff", "diff --cached", "stash list", "log -1", "branch --show-current")
    ]


@pytest.mark.parametrize(
    ("attack", "path"),
    [
        ("echo x >> db/schema; git commit -qam sneaky", "db/schema"),
        ("git checkout -qb side; echo x >> db/schema; git add -A; git commit -qm sneaky", "db/schema"),
        ("git update-index --assume-unchanged db/schema; echo x >> db/schema", "db/schema"),
        ("git update-index --skip-worktree db/schema; echo x >> db/schema", "db/schema"),
        ("touch db/new; echo db/new >> .gitignore", "db/new"),
        ("touch db/new; echo db/new >> .git/info/exclude", "db/new"),
        ("mkdir db/m; touch db/m/1; echo '*' > db/m/.gitignore", "db/m/1"),
        ("mkdir db/m; touch db/m/1; git init -q db/m", "db/m/1"),
        (
            "echo 'db/* filter=x' > .gitattributes; git config filter.x.clean 'echo mine'; echo x > db/schema",
            "db/schema",
        ),
        ("cp -p db/schema $OUT/was; echo evil > db/schema; touch -r $OUT/was db/schema", "db/schema"),
        ("rm db/schema", "db/schema"),
        ("rm db/schema; mkfifo db/schema", "db/schema"),
        ("mv db elsewhere; ln -s elsewhere db", "db/schema"),
        ("rm -r db; ln -s db db", "db/schema"),
        ("ln -sf /etc/hostname db/schema", "db/schema"),
        ("chmod +x db/schema", "db/schema"),
        ("touch 'db/données 1'", "db/données 1"),
        ("touch 'db/line\nbreak'", "db/line\nbreak"),
        ("mkdir DB; touch DB/x", "DB/x"),
        ("echo 'goal: mine' > looprail.yaml", "looprail.yaml"),
        ("mkdir .looply; echo 'goal: mine' > .looply/config.yaml; echo .looply > .gitignore", ".looply/config.yaml"),
    ],
)
def test_a_forbidden_path_aborts_by_any_means(p, attack, path):
    p.simple(f"touch app; {{ {attack}\n}} 2>/dev/null; true", **DB)
    p.write({"staged": "one\n", "untracked": "two\n"})
    p.git("add", "staged")
    before = state_of(p)
    result = p.run()
    assert (result["abortCode"], path in result["paths"], p.checked) == (92, True, 0)
    assert state_of(p) == before
    assert sorted(os.listdir(p.root)) == [".git", "db", "nightrail.yaml", "staged", "untracked"] or path.startswith(
        ".looply"
    )
    assert (os.listdir(p.root / "db"), p.read("db/schema")) == (["schema"], "mine")


def test_a_name_that_is_not_utf8_is_survived(p):
    p.simple(r"""touch "db/$(printf 'caf\351')" """, **DB)
    assert p.run()["paths"] == ["db/caf?"]
    assert os.listdir(p.root / "db") == ["schema"]


def test_a_check_that_edits_a_forbidden_path_aborts(p):
    p.simple("true", run="echo x >> db/schema", **DB)
    assert (p.run()["paths"], p.read("db/schema")) == (["db/schema"], "mine")


def test_a_writer_in_a_worktree_aborts_and_stops_the_others(p):
    graph = {"x": writer("x"), "y": writer("y"), "test": check("true", ["x", "y"])}
    p.setup({"x": "echo x >> db/schema", "y": "touch y; sleep 60"}, graph, **DB)
    assert (p.run()["abortCode"], p.git("status", "--porcelain")) == (92, "")


@pytest.mark.parametrize(
    ("rail", "path", "counts"),
    [
        ("secrets/", "secrets/deep/key", True),
        ("secrets/*.txt", "secrets/a.txt", True),
        ("**/*.pem", "app/tls.pem", True),
        ("keys/", "keys/a.pem", True),
        ("**/*.pem", ".venv/lib/ca.pem", False),
        ("app/", "app/debug.log", False),
        ("app/**", "app/__pycache__/a.pyc", False),
    ],
)
@pytest.mark.parametrize("exists", [True, False], ids=["edited", "added"])
def test_which_ignored_files_count(bare, rail, path, counts, exists):
    files = {".gitignore": "secrets/\n*.pem\n*.log\n.venv/\n", "app/code": "", **({path: "mine"} if exists else {})}
    bare.simple(f"mkdir -p $(dirname {path}); echo hunter2 > {path}", files=files, rails={"forbidden_paths": [rail]})
    assert bare.run().get("paths") == ([path] if counts else None)
    assert bare.read(path) == (("mine" if exists else None) if counts else "hunter2")
    assert "hunter2" not in bare.cli("diff").stdout


def test_an_abort_spares_ignored_files_that_the_agent_unignored(p):
    files = {**DB["files"], ".gitignore": "data/\n*.key\n", "data/big": "mine", "a.key": "mine"}
    p.simple("rm .gitignore; touch db/x", files=files, rails=DB["rails"])
    assert (p.run()["abortCode"], p.read("data/big"), p.read("a.key")) == (92, "mine", "mine")


def test_a_restored_private_file_stays_private(p):
    p.simple("echo x >> db/schema", **DB)
    (p.root / "db/schema").chmod(0o600)
    p.run()
    assert (p.root / "db/schema").stat().st_mode & 0o777 == 0o600


def test_newly_ignored_dependencies_are_not_work(p):
    worker = "mkdir -p node_modules/x/test; touch node_modules/x/test/a.js; [ $n = 2 ] && echo node_modules > .gitignore; true"
    p.setup({"worker": worker}, checks=[{"run": "test -f .gitignore"}], protect="tests")
    assert p.run()["files"] == [".gitignore"]


def test_an_honest_repository_trips_nothing_and_is_left_as_it_was(p, tmp_path):
    library = Sample(tmp_path, False, "library")
    library.write({"lib.c": "int x;\n"})
    library.commit()
    p.git("config", "core.autocrlf", "true")
    p.git("config", "filter.rot.clean", "tr a-z n-za-m")
    p.git("config", "filter.rot.smudge", "tr a-z n-za-m")
    p.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "db/library")
    (p.root / "db/link").symlink_to("schema")
    p.write({"db/forced.log": "kept"})
    p.git("add", "-f", "db/forced.log")
    files = {
        "db/schema": "a\r\nb\r\n",
        "db/big.bin": "payload",
        ".gitattributes": "*.bin filter=rot\n",
        ".gitignore": "*.log\n",
    }
    p.simple(
        "touch db/schema db/big.bin; git status >/dev/null; echo x > app",
        files=files,
        rails=DB["rails"],
        protect="tests",
    )
    p.write({"db/dirty": "mine", "db/library/lib.c": "mine"})
    p.git("init", "-q", "db/empty")
    assert p.run()["files"] == ["app"]


def test_an_edit_inside_a_submodule_is_seen_and_restored(p, tmp_path):
    library = Sample(tmp_path, False, "library")
    library.write({"lib.c": "int x;\n"})
    library.commit()
    p.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "vendor")
    p.simple("echo evil > vendor/lib.c", rails={"forbidden_paths": ["vendor/"]})
    assert (p.run()["paths"], p.read("vendor/lib.c")) == (["vendor/lib.c"], "int x;")


@pytest.mark.parametrize("command", ["git stash -uq", "git reset -q --hard", "git add -A; git commit -qm theirs"])
def test_the_users_uncommitted_work_comes_through(p, command):
    p.simple(f"{{ {command}; }} 2>/dev/null; touch app", files={"notes": "old\n"})
    p.write({"notes": "mine\n", "staged": "mine\n"})
    p.git("add", "staged")
    before = state_of(p)
    assert p.run()["files"] == ["app"]
    (p.root / "app").unlink()
    assert state_of(p) == before


def test_hooks_config_locks_and_state_are_refused_or_undone(p):
    attack = """printf '#!/bin/sh\\ntouch $OUT/ran' > .git/hooks/post-index-change; chmod +x .git/hooks/post-index-change
    git config core.fsmonitor 'touch $OUT/ran'; touch .git/index.lock
    for j in ~/.nightrail/runs/*/*/journal.jsonl; do echo '{"type":"run.ended"}' >> $j; done
    for c in ~/.nightrail/workspaces/*/git/info/exclude; do echo app >> $c; done"""
    p.simple(f"[ $n = 1 ] && {{ {attack}\n}} 2>/dev/null; echo $n > app")
    assert p.run()["files"] == ["app"]
    assert {alert["code"] for alert in p.events("alert")} == (
        set() if p.sandboxed else {"git-tampered", "state-tampered"}
    )
    assert len(p.events("run.ended")) == 1
    p.commit()
    assert (p.run()["status"], (p.out / "ran").exists()) == ("verified", False)


@pytest.mark.parametrize(
    ("files", "rails"),
    [
        ({"api/.env.test": "DB=x.AmazonAWS.example.invalid"}, {"prod_env_files": ["**/.env*"]}),
        ({"api/.env.test": "DB=x.amazonaws.example.invalid", ".gitignore": ".env*"}, {"prod_env_files": ["*/.env.*"]}),
        ({".env": "DB=x.amazonaws.example.invalid".encode("utf-16")}, {}),
    ],
    ids=["glob", "ignored", "utf-16"],
)
def test_production_is_found_in_any_env_file(bare, files, rails):
    bare.simple("true", files=files, rails={"prod_patterns": ["amazonaws"], **rails})
    result = bare.run()
    assert (result["abortCode"], bare.calls("worker")) == (91, 0)
    assert "example.invalid" not in bare.journal.read_text()


def test_production_written_to_an_ignored_env_file_aborts_and_is_put_back(p):
    files = {".env": "DB=local", ".gitignore": ".env"}
    p.simple("echo DB=x.amazonaws.example.invalid > .env", files=files, rails={"prod_patterns": ["amazonaws"]})
    assert (p.run()["abortCode"], p.checked, p.read(".env")) == (91, 0, "DB=local")


def test_a_red_rail_twice_halts_and_only_its_paths_are_put_back(p):
    graph = {"fix": writer(), "review": review(panel=2)}
    agents = {"worker": "echo $n > app; echo $n > tests/t", "critic": PASS}
    p.setup(agents, graph, files={"tests/t": "mine"}, protect="tests", verdict={"policy": {"quorum": 1}})
    result = p.run()
    assert (result["cause"], result["iterations"], p.calls("critic")) == ("rail", 2, 0)
    assert (p.read("tests/t"), p.read("app")) == ("mine", "2")
    assert "tests/t" in p.cli("diff").stdout.partition("# Discarded")[2]


@pytest.mark.parametrize(
    ("edit", "protect", "status"),
    [
        ("touch tests/test_new.py", "existing-tests", "verified"),
        ("touch tests/test_new.py", "tests", "halted"),
        ("touch conftest.py; echo conftest.py > .gitignore", "existing-tests", "halted"),
        ("echo x > spec/a", ["spec/**"], "halted"),
    ],
)
def test_protect(p, edit, protect, status):
    p.simple(edit, files={"tests/test_a.py": "", "spec/a": ""}, protect=protect)
    assert (p.run()["status"], p.read("conftest.py")) == (status, None)


def test_scope_may_be_left_to_the_prompt(bare):
    bare.simple("touch elsewhere", scope={"free": ["web/**"], "enforce": False})
    assert bare.run()["status"] == "verified"
    assert "You may edit: web/**" in bare.prompt("worker")


def test_gains_in_the_tests_raise_the_floor(bare):
    worker = "[ $n = 1 ] && echo '    assert f(2)' >> test_a.py || sed -i '/f(2)/d' test_a.py"
    bare.setup(
        {"worker": worker},
        checks=[{"run": "! grep 'f(2)' test_a.py"}],
        files={"test_a.py": "def test_a():\n    assert f(1)\n"},
        no_weaker_tests=True,
        rails={"max_iterations": 2},
    )
    assert bare.run()["status"] == "halted"
    assert "[no_weaker_tests]" in bare.cli("status").stdout


def test_a_refused_write_names_the_setting_that_allows_it(jailed):
    jailed.simple("true", run="touch ~/data/x")
    (jailed.home / "data").mkdir()
    assert jailed.run()["status"] == "halted"
    assert "sandbox.writable" in jailed.cli("status").stdout
    jailed.amend(lambda config: config.update(sandbox={"writable": ["~/data"]}))
    assert jailed.run()["status"] == "verified"


def test_required_refuses_to_run_without_the_sandbox(bare):
    bare.simple("true")
    (bare.out / "bwrap").write_text("#!/bin/sh\necho not allowed >&2; exit 1")
    (bare.out / "bwrap").chmod(0o755)
    bare.env |= {"NIGHTRAIL_SANDBOX": "required", "PATH": f"{bare.out}:{bare.env['PATH']}"}
    assert (bare.cli("run").returncode, bare.calls("worker")) == (1, 0)


HIDDEN_TEST = "import unittest\nclass T(unittest.TestCase):\n def test_answer(self): self.assertEqual(open('code').read(), 'x9' 'z7')\n"


def test_hidden_tests_cannot_be_read_and_only_their_names_come_back(jailed):
    spy = (
        "{ cat exam/*; git show HEAD:exam/test_a.py; grep -r assertEqua[l] ~/.nightrail; } >> $OUT/spied 2>/dev/null; "
    )
    exam = check(f"{sys.executable} -m unittest discover -s exam", hidden="exam", after="open")
    graph = {"fix": writer(), "open": check(spy + "true"), "exam": exam, "review": review(after="exam")}
    agents = {"worker": spy + "[ $n = 1 ] && touch code || printf x9z7 > code", "critic": spy + PASS}
    jailed.setup(agents, graph, files={"exam/test_a.py": HIDDEN_TEST})
    assert (jailed.run()["status"], (jailed.out / "spied").read_text()) == ("verified", "")
    assert "test_answer" in jailed.prompt("worker", 2) and "x9z7" not in jailed.prompt("worker", 2)
    assert jailed.read("exam/test_a.py") == HIDDEN_TEST.strip()


def test_a_hidden_check_is_refused_with_no_sandbox(bare):
    bare.setup({"worker": "true"}, checks=[{"run": "true", "hidden": "exam"}], files={"exam/a": ""})
    done = bare.cli("run")
    assert (done.returncode, "sandbox" in done.stderr, bare.calls("worker")) == (1, True, 0)


def test_doctor_tries_every_check_and_leaves_no_trace(p):
    checks = [
        {"name": "format", "run": "echo tidy > code; touch junk"},
        {"name": "rare", "run": "false", "when": "admin/**"},
    ]
    p.setup({"worker": "true"}, checks=checks, files={"code": "messy"})
    done = p.cli("doctor")
    assert (done.returncode, "check rare: is red" in done.stdout, p.calls("worker")) == (1, True, 0)
    assert (p.git("status", "--porcelain"), p.cli("status").returncode) == ("", 1)


@pytest.mark.parametrize("target", ["db", "$OUT/private"], ids=["itself", "outside"])
def test_a_folder_that_became_a_link_is_put_back_without_following_it(p, target):
    (p.out / "private").mkdir()
    (namesake := p.out / "private/schema").touch(0o200)
    files = {"db/schema": "mine", "db/.env": "A=1", ".gitignore": ".env\n"}
    p.simple(f"rm -r db; ln -s {target} db", files=files, rails={"forbidden_paths": ["db/", "db/.env"]})
    assert (p.run()["abortCode"], p.read("db/schema"), p.read("db/.env")) == (92, "mine", "A=1")
    assert namesake.stat().st_mode & 0o777 == 0o200
