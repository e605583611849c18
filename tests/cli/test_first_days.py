"""What a user meets in the first days: the help, a narrow terminal, and the gap between a folder and its commits."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
from contextlib import suppress

import click
import pytest
from backlog.nights import OWN_FILE, add, landed
from hypothesis import example, given
from hypothesis import strategies as st
from sample import NIGHTRAIL, PASS, spends

from nightrail.cli.fitting import fitted
from nightrail.cli.main import COMMANDS
from nightrail.cli.text import badge, dollars

VERSIONED = {".gitignore": "_version.py\n", "_version.py": "", "Makefile": "test:\n\tcat _version.py\n"}


def at_a_terminal(p, columns, *args):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
    with subprocess.Popen([*NIGHTRAIL, *args], cwd=p.root, env=p.env, stdout=slave, stderr=slave):
        os.close(slave)
        seen = b""
        with suppress(OSError):  # the other end has closed
            while chunk := os.read(master, 65536):
                seen += chunk
    os.close(master)
    return click.unstyle(seen.decode()).splitlines()


def test_the_help_has_every_command_with_a_whole_sentence_and_a_typo_gets_the_nearest(bare):
    shown = bare.cli("--help").stdout
    assert [name for name in COMMANDS if f"\n  {name} " not in shown] == ["why"]
    assert "...\n" not in shown.partition("\n")[2]
    assert "Did you mean 'status'?" in bare.cli("stauts").stderr


@example(["a" * 16], 8, 32)
@given(st.lists(st.text("ab-/", min_size=1, max_size=20), min_size=1), st.integers(0, 8), st.integers(32, 100))
def test_fitting_keeps_every_word_and_the_command_whole(words, indent, width):
    command = "nightrail answer item 'two  spaces, and enough words to be wider than the terminal is at its narrowest'"
    line = f"{' ' * indent}{badge('fail')} {' '.join(words)}: {command}"
    *prose, last = click.unstyle(fitted(line, width)).split("\n")
    assert last.endswith(command) and all(len(row) <= width for row in prose)
    assert " ".join([*prose, last]).split() == click.unstyle(line).split()
    assert click.unstyle(fitted(line, width)) == fitted(click.unstyle(line), width)


def test_a_narrow_terminal_gets_whole_words_and_a_pipe_whole_lines(bare):
    evidence = "the change " + "handles every case " * 8
    bare.setup({"worker": "touch code", "prover": f"echo 'VERDICT: pass\nEVIDENCE: {evidence}'"})
    bare.run()
    rows = at_a_terminal(bare, 60, "status")
    assert max(map(len, rows)) <= 60 and evidence in " ".join(" ".join(rows).split())
    assert evidence.strip() in bare.cli("status").stdout


@pytest.mark.parametrize(("amount", "shown"), [(0, "$0.00"), (0.004, "<$0.01"), (0.031, "$0.03"), (1200, "$1,200.00")])
def test_dollars_are_in_cents_and_never_rounded_to_nothing(amount, shown):
    assert dollars(amount) == shown


def test_doctor_finds_a_check_that_leans_on_an_ignored_file(p):
    p.simple("true", run="cat _version.py", files=VERSIONED)
    found = p.json("doctor")["findings"][-1]
    assert (found["level"], found["subject"]) == ("warning", "clean checkout")
    assert "_version.py: No such file" in found["detail"] and "workspace.carry" in found["detail"]
    p.amend(lambda config: config.update(workspace={"carry": ["_version.py"]}))
    assert p.json("doctor")["findings"][-1]["level"] == "ok"


def test_init_carries_a_generated_version_file_so_that_a_night_can_land(bare):
    bare.write(VERSIONED | {"pyproject.toml": '[tool.hatch]\nbuild.hooks.vcs.version-file = "_version.py"\n'})
    bare.commit()
    bare.sh(*NIGHTRAIL, "init", "--agent", OWN_FILE, "--reviewer", PASS)
    add(bare, "one")
    assert (bare.cli("work").returncode, landed(bare)) == (0, ["one"])


def test_init_says_how_to_name_a_program_that_is_no_adapter(bare):
    done = bare.cli("init", "--agent", "cat")
    assert done.returncode == 1 and "give its path: /" in done.stderr and bare.read("nightrail.yaml") is None


def test_a_night_warns_of_uncommitted_work_and_its_report_says_each_thing_once(bare):
    worker = f"case $NIGHTRAIL_ITEM in rash) echo x > db;; *) {OWN_FILE};; esac"
    bare.simple(worker, files={"code": "old", "db": ""}, rails={"forbidden_paths": ["db"]})
    bare.amend(lambda config: config.update(backlog={"max_attempts": 1}))
    bare.write({"code": "mended", "TODO.md": "# Plans\n- [ ] Rash\n- [ ] Sound\n"})
    bare.cli("import", "TODO.md")

    done = bare.cli("work")

    assert "uncommitted changes to 1 file, such as code" in done.stderr
    assert "Warnings" not in done.stdout and "(code 92): db" in done.stdout
    run_id = next(each["runId"] for each in bare.json("report")["rounds"] if each["item"] == "sound")
    assert bare.cli("logs", run_id).stdout.splitlines()[0].endswith("): Sound")
    bare.sh("sh", "-c", next(line for line in done.stdout.splitlines() if "git merge" in line))
    assert bare.read("sound") == "done"


def test_the_advice_for_a_bench_run_works(bare):
    bare.simple(spends(0.1) + "touch solved", run="test -e solved")
    bare.write({"bench.yaml": "repeat: 1\nconfigs: [{id: a, loopfile: nightrail.yaml}]\n"})
    run_id = bare.json("bench")["configs"][0]["runs"][0]["runId"]
    advice = bare.cli("status", run_id).stdout.partition("\nNext\n")[2].splitlines()
    assert [bare.cli(*line.partition("nightrail ")[2].split()).returncode for line in advice] == [0, 0]
    assert bare.read("solved") == ""
