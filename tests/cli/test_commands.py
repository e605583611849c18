import os
import pty
import select
import subprocess
import time

import pytest
from sample import NIGHTRAIL, PASS, Sample, check, review, until, wait_for, writer


def test_the_demo_verifies_aborts_and_lands_a_night(p):
    p.env["TMPDIR"] = str(p.out)
    done = p.cli("demo")
    assert done.returncode == 0, done.stdout + done.stderr
    marks = [
        done.stdout.index(word)
        for word in (
            "not models",
            "fail    tests",
            "VERIFIED",
            "ABORT",
            "blocked tips",
            "landed  tips",
            "Exempt: migrations/",
        )
    ]
    assert marks == sorted(marks)


def test_a_goal_and_a_check_need_no_file(p):
    agent = p.agent("worker", "touch code")["command"]
    assert p.run("--goal", "Make it.", "--check", "test -f code", "--agent", agent)["files"] == ["code"]


@pytest.mark.parametrize("git", [True, False], ids=["no-commit", "no-repository"])
def test_an_odd_folder_and_a_run_from_below_it(p, tmp_path, git):
    sample = Sample(tmp_path, p.sandboxed, "mon projet é", git)
    sample.simple("echo x > code", run="test -f code", files={"deep/er/file": ""}, commit=False)
    assert sample.json("run", cwd=sample.root / "deep/er")["files"] == ["code"]
    assert (sample.json("undo")["paths"], (sample.root / ".git").exists()) == (["code"], git)


def test_a_project_inside_a_larger_repository(p):
    p.write({".gitignore": "*.log\n", "other/file": "mine"})
    top, p.root = p.root, p.root / "service"
    p.root.mkdir()
    p.simple(
        "touch a.log; echo x > db/schema; echo x > ../other/file",
        files={"db/schema": ""},
        rails={"forbidden_paths": ["db/"]},
    )
    assert p.run()["paths"] == ["db/schema"]
    assert (top / "other/file").read_text() == "mine"


@pytest.mark.parametrize(
    "args", [["run"], ["run", "--bogus"], ["status"], ["run", "missing.yaml"], ["nonsense"]], ids=" ".join
)
def test_a_usage_error_exits_1_with_a_message(bare, args):
    done = bare.cli(*args)
    assert (done.returncode, done.stdout, "rror" in done.stderr, "Traceback" in done.stderr) == (1, "", True, False)


def test_dry_run_and_explain_call_nobody_and_show_the_real_prompt(bare):
    bare.setup({"worker": "true", "critic": PASS}, {"fix": writer(prompt="Be brief."), "review": review(panel=2)})
    assert bare.run("--dry-run")["layers"] == [["fix"], ["review@1", "review@2"]]
    explained = bare.cli("explain", "nightrail.yaml", "fix").stdout
    assert "<the output of fix>" in bare.cli("explain", "review").stdout
    assert bare.calls("worker") == 0
    bare.run()
    assert explained == bare.prompt("worker") + "\n"


def test_an_agents_escapes_never_reach_the_terminal(bare):
    shout = r"printf 'VERDICT: fail\nEVIDENCE: a\033]0;title\007\033[2Jb\rc\233\n'"
    worker = r"""touch "$(printf 'x\033[2Jy')" """
    bare.setup({"worker": worker, "critic": shout}, {"fix": writer(), "review": review()}, rails={"max_iterations": 1})
    for args in (["run"], ["status"], ["logs", "--full"]):
        shown = Terminal(bare, *args).finish() if args != ["run"] else bare.cli(*args).stdout
        assert "ab" in shown and "\033[2J" not in shown and "title" not in shown


def test_logs_of_one_node_and_a_diff_that_applies(bare):
    bare.simple("echo hello-there; echo x > code", run="echo checked-it")
    run_id = bare.run()["runId"]
    shown = bare.cli("logs", "implement").stdout
    assert ("hello-there" in shown, "checked-it" in shown) == (True, False)
    assert [each["node"] for each in bare.json("logs", run_id[-4:])] == ["implement", "unit"]
    (bare.out / "patch").write_text(bare.cli("diff").stdout)
    bare.git("apply", "-R", str(bare.out / "patch"))
    assert bare.read("code") is None


def test_status_says_why_and_its_advice_works(bare):
    bare.simple("echo $n > code", run="grep -q 2 code")
    bare.run()
    shown = bare.cli("status").stdout
    assert "reached max_iterations (1)" in shown
    advice = shown.partition("more passes: nightrail ")[2].splitlines()[0]
    assert bare.cli(*advice.split()).returncode == 0


def test_watch_follows_a_run_to_its_end(bare):
    bare.simple("touch $OUT/in; " + until("$OUT/go"))
    bare.start("run")
    wait_for((bare.out / "in").exists)
    watcher = bare.start("status", "--watch")
    assert watcher.stdout.readline().startswith("run ")
    (bare.out / "go").touch()
    shown = watcher.stdout.read()
    assert "pass    unit" in shown and "VERIFIED" in shown


def test_state_is_private_and_outside_the_project(bare):
    bare.simple("true")
    bare.run()
    assert (bare.home / ".nightrail").stat().st_mode & 0o777 == 0o700
    assert bare.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(("typed", "offered"), [("res", "resume"), ("retry ten", "tenant-column")])
def test_completion_offers_commands_and_items_in_bash(bare, typed, offered):
    bare.sh(*NIGHTRAIL, "add", "Tenant column")
    (bare.out / "nightrail").write_text(f'#!/bin/sh\nexec {" ".join(NIGHTRAIL)} "$@"')
    (bare.out / "nightrail").chmod(0o755)
    script = f'PATH=$OUT:$PATH; eval "$(nightrail completion bash)"; COMP_WORDS=(nightrail {typed}); COMP_CWORD={len(typed.split())}; _nightrail_completion nightrail; echo $COMPREPLY'
    assert bare.sh("bash", "-c", script) == f"{offered}\n"


class Terminal:
    def __init__(self, sample, *args):
        self.master, slave = pty.openpty()
        env = sample.env | {"TERM": "xterm", "COLUMNS": "120"}
        self.process = subprocess.Popen(
            [*NIGHTRAIL, *args],
            cwd=sample.root,
            env=env,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
        )
        os.close(slave)
        self.seen = b""

    def expect(self, text):
        deadline = time.monotonic() + 30
        while text.encode() not in self.seen:
            assert time.monotonic() < deadline, self.seen
            if select.select([self.master], [], [], 0.1)[0]:
                self.seen += os.read(self.master, 65536)
        self.seen = self.seen.partition(text.encode())[2]

    def finish(self):
        try:
            while chunk := os.read(self.master, 65536):
                self.seen += chunk
        except OSError:
            pass  # the other end has closed
        os.close(self.master)
        self.process.wait()
        return self.seen.decode(errors="replace")


def test_the_live_view_and_an_approval_at_a_terminal(bare):
    graph = {"fix": writer(), "test": check("true"), "ok": {"role": "gate", "after": "test"}}
    bare.setup({"worker": "echo thinking hard; " + until("$OUT/go") + "echo v$n > code"}, graph)
    terminal = Terminal(bare, "run")
    terminal.expect("thinking hard")
    terminal.expect("budget $5.00")
    (bare.out / "go").touch()
    for shown, answer in (("+v1", b"Use tabs.\n"), ("+v2", b"y\n")):
        terminal.expect(shown)
        terminal.expect("[y]es")
        os.write(terminal.master, answer)
    assert "VERIFIED" in terminal.finish()
    assert "Use tabs." in bare.prompt("worker", 2)
