"""What a worker's own clone and settings give to a round, and what they do not."""

import os
import shutil

import pytest
from backlog.nights import BRANCH, OWN_FILE, add, item, landed
from sample import until, wait_for

IGNORED = {".gitignore": ".env\n*.csv\n", ".env": "PLACE=the-coordinators\n"}


def test_a_shallow_clone_serves_all_night_and_its_ignore_rules_and_by_products_count_for_nothing(p, fleet):
    p.simple("echo x > $NIGHTRAIL_ITEM.sql", run="cp .env test.env", files=IGNORED)
    p.commit()
    home = fleet.folder / "one-home"
    (home / ".config/git").mkdir(parents=True)
    (home / ".config/git/ignore").write_text("*.sql\n")
    p.git("clone", "-q", "--depth", "1", f"file://{p.root}", str(home / "project"))
    fleet.worker("one", clone={".env": "PLACE=the-workers-own\n"})
    add(p, "a", "b")
    assert fleet.work()["status"] == "verified"
    assert p.git("diff", "--name-only", "main", BRANCH).split() == ["a.sql", "b.sql"]
    assert b"the-workers-own" not in fleet.history()


def test_neither_a_large_carried_file_nor_an_env_files_old_value_is_sent(p, fleet):
    first = f"touch $OUT/in; {until('$OUT/go')} cp dev.csv backup"
    worker = f"case $n in 1) {first};; *) cat .env; {OWN_FILE};; esac"
    p.simple(worker, files=IGNORED, workspace={"carry": ["dev.csv"]}, backlog={"max_attempts": 1})
    fleet.worker("one", clone={".env": "API_KEY=the-old-key-1\n", "dev.csv": "a customer\n" * 20_000})
    add(p, "a", "b")
    night = fleet.start_night()
    wait_for((p.out / "in").exists)
    (fleet.folder / "one-home/project/.env").write_text("API_KEY=the-new-key-2\n")
    (p.out / "go").touch()
    assert (night.wait(60), landed(p)) == (2, ["b"])
    assert "a copy of the ignored file dev.csv" in item(p, "a")["lastFailure"]
    assert not any(secret in fleet.history() for secret in (b"the-old-key", b"a customer"))


def test_stale_hidden_tests_stop_the_night_at_no_cost(p, fleet):
    exam = {"name": "exam", "run": "sh exam/t.sh", "hidden": "exam/"}
    p.setup({"worker": "echo new > a"}, checks=[exam], files={"exam/t.sh": "grep -q old a\n", "a": "old\n"})
    fleet.worker("one", clone={})
    p.write({"exam/t.sh": "grep -q new a\n"})
    p.commit()
    add(p, "a")
    night = fleet.work()
    assert (night["cause"], "Pull in" in night["reason"], p.calls("worker")) == ("worker", True, 0)
    p.git("-C", str(fleet.folder / "one-home/project"), "pull", "-q")
    assert fleet.work()["status"] == "verified"


def test_what_a_filter_decrypts_is_not_sent(p, fleet):
    for way in ("clean", "smudge"):
        p.git("config", f"filter.crypt.{way}", "tr a-z n-za-m")
    secret = f"password {os.urandom(8).hex()}"
    p.simple(OWN_FILE, files={".gitattributes": "secrets.yml filter=crypt\n", "secrets.yml": secret})
    fleet.worker("one")
    add(p, "a")
    done = p.cli("work", "--temporal", fleet.address)
    assert (done.returncode, 'filter "crypt" changes secrets.yml' in done.stderr) == (1, True)
    assert secret.encode() not in fleet.history()


@pytest.mark.parametrize("is_repository", [False, True], ids=["an archive", "another history"])
def test_hidden_tests_are_hidden_in_a_start_folder_that_is_no_clone(p, fleet, is_repository):
    start = fleet.folder / "one-home/project"
    exam = {"name": "exam", "run": "sh exam/t.sh", "hidden": "exam/"}
    peek = f"cat {start}/README {start}/exam/t.sh; git -C {start} show HEAD:exam/t.sh"
    p.setup({"worker": f"({peek}) > a; true"}, checks=[exam], files={"exam/t.sh": "test -s a\n", "README": "open\n"})
    shutil.copytree(p.root, start, ignore=shutil.ignore_patterns(".git"))
    for command in ("init -q", "add .", "commit -qm another") * is_repository:
        p.git("-C", str(start), *command.split())
    fleet.worker("one")
    add(p, "a")
    assert (fleet.work()["status"], p.git("show", f"{BRANCH}:a")) == ("verified", "open\n")
