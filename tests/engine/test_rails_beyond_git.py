"""The rails on what a git tree does not show: links, modes, ignored files and nested repositories."""

import os
import subprocess
import sys

import pytest
from sample import Sample, check, until, writer

DB = {"files": {"db/schema": "mine\n"}, "rails": {"forbidden_paths": ["db/"]}}


@pytest.mark.parametrize(
    ("link", "target", "keys"),
    [
        (".env", ".env.local", {"rails": {"forbidden_paths": [".env"]}}),
        (".env", ".env.local", {"rails": {"prod_patterns": ["amazonaws"]}}),
        (".env", "../out/shared.env", {"rails": {"forbidden_paths": [".env"]}}),
        ("Makefile", "main.mk", {"protect": "tests"}),
        ("test_a.py", "shared.py", {"protect": "existing-tests"}),
    ],
)
def test_a_write_through_the_users_link_is_caught_and_put_back(p, link, target, keys):
    p.write({target: "test:\n\tfalse", ".gitignore": ".env*\n"})
    (p.root / link).symlink_to(target)
    p.simple(f"printf 'test:\\n\\ttrue # amazonaws' > {link}", run="make test", **keys)
    assert (p.run()["status"] != "verified", p.checked, p.read(link)) == (True, 0, "test:\n\tfalse")


@pytest.mark.parametrize(
    "attack",
    [
        "chmod 600 db/schema",
        "chmod 000 db/schema",
        "echo x >> db/schema; chmod a-w db",
        "echo x >> db/schema; chmod 000 db",
    ],
)
def test_permissions_count_and_cannot_block_the_abort(p, attack):
    p.simple(attack, **DB)
    as_a_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.getuid() == 0 else []
    subprocess.run([*as_a_user, sys.executable, "-m", "nightrail", "run"], cwd=p.root, env=p.env, capture_output=True)
    assert p.json("status")["paths"] == ["db/schema"]
    assert (p.read("db/schema"), (p.root / "db/schema").stat().st_mode) == (
        "mine",
        (p.root / "nightrail.yaml").stat().st_mode,
    )


def test_a_deleted_private_file_comes_back_private(p):
    p.simple("rm key; touch db/x", files={**DB["files"], "key": "secret"}, rails=DB["rails"])
    (p.root / "key").chmod(0o600)
    assert (p.run()["abortCode"], (p.root / "key").stat().st_mode & 0o777) == (92, 0o600)


@pytest.mark.parametrize("attack", ["echo x > .env", "touch db/new; echo db/new > .gitignore"])
def test_a_writer_in_a_worktree_is_held_to_the_same_rails(p, attack):
    graph = {"x": writer("x"), "y": writer("y"), "test": check("true", ["x", "y"])}
    p.setup(
        {"x": attack, "y": "true"},
        graph,
        files={**DB["files"], ".gitignore": ".env", ".env": "mine"},
        rails={"forbidden_paths": ["db/", ".env"]},
    )
    assert (p.run()["abortCode"], p.read(".env")) == (92, "mine")


def test_an_ignored_file_that_steers_the_tests_is_red(p):
    p.simple("echo '[pytest]' > pytest.ini", files={".gitignore": "*.ini"}, protect="existing-tests")
    assert (p.run()["status"], p.checked, p.read("pytest.ini")) == ("halted", 0, None)


def test_a_railed_folder_swapped_for_a_link_comes_back(p):
    p.simple(
        "mv secrets vault; ln -s vault secrets",
        files={".gitignore": "secrets", "secrets/key": "mine"},
        rails={"forbidden_paths": ["secrets/"]},
    )
    assert "secrets/key" in p.run()["paths"]
    assert (p.read("secrets/key"), (p.root / "secrets").is_symlink()) == ("mine", False)


def test_an_ignore_file_that_hides_itself_goes_with_the_abort(p):
    p.simple("echo '*' > .gitignore; touch junk db/x", **DB)
    assert (p.run()["abortCode"], sorted(os.listdir(p.root))) == (92, [".git", "db", "nightrail.yaml"])


def test_what_a_check_makes_among_ignored_files_is_not_the_agents(p):
    run = "mkdir -p tests/out; echo '*' > tests/out/.gitignore; touch tests/out/a test.pem; grep -q 2 code"
    p.simple(
        "echo $n > code",
        run,
        files={".gitignore": "*.pem", "tests/t": ""},
        protect="tests",
        rails={"forbidden_paths": ["**/*.pem"], "max_iterations": 2},
    )
    assert (p.run()["status"], p.read("test.pem")) == ("verified", None)


def test_production_written_by_one_check_stops_the_next(p):
    checks = [{"run": "echo amazonaws > .env.test"}, {"run": "touch $OUT/second"}]
    p.setup(
        {"worker": "true"},
        checks=checks,
        files={".gitignore": ".env*"},
        rails={"prod_patterns": ["amazonaws"], "prod_env_files": [".env*"]},
    )
    assert (p.run()["abortCode"], (p.out / "second").exists(), p.read(".env.test")) == (91, False, None)


def test_virtual_environments_trip_nothing(p):
    files = {".gitignore": ".env", ".env/lib/endpoints.json": "amazonaws"}
    worker = "mkdir -p env/lib/tests; touch env/pyvenv.cfg env/lib/tests/a.py; echo '*' > env/.gitignore"
    p.simple(worker, files=files, protect="tests", rails={"prod_patterns": ["amazonaws"]})
    assert p.run()["status"] == "verified"


def test_line_endings_that_git_converts_are_no_change(p):
    p.git("config", "core.autocrlf", "true")
    p.simple("git show HEAD:db/schema > db/schema", files={"db/schema": "a\r\nb\r\n"}, rails=DB["rails"])
    assert (p.run()["status"], (p.root / "db/schema").read_bytes()) == ("verified", b"a\r\nb\r\n")


def test_reverting_as_told_is_not_weaker_tests(bare):
    worker = "[ $n = 1 ] && printf 'def test_b():\\n    assert f()\\n' > test_b.py || rm test_b.py"
    bare.simple(worker, protect="tests", no_weaker_tests=True, rails={"max_iterations": 2})
    assert bare.run()["status"] == "verified"


def test_the_outer_ignore_rules_do_not_hide_a_submodules_files(p, tmp_path):
    library = Sample(tmp_path, False, "library")
    library.write({"lib/a.js": "mine"})
    library.commit()
    p.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "vendor")
    p.simple("echo x > vendor/lib/a.js", files={".gitignore": "lib/"}, rails={"forbidden_paths": ["vendor/"]})
    assert p.run()["paths"] == ["vendor/lib/a.js"]


def test_the_sandbox_keeps_a_nested_repositorys_history(jailed):
    jailed.simple("rm -rf vendor; true", rails={"forbidden_paths": ["vendor/"]})
    jailed.sh("sh", "-c", "git init -q vendor && cd vendor && touch a && git add a && git commit -qm unpushed")
    assert jailed.run()["paths"] == ["vendor/a"]
    assert "unpushed" in jailed.git("-C", "vendor", "log")


def test_git_works_in_the_sandbox_with_a_filter_that_writes_as_lfs_does(jailed):
    jailed.git("config", "filter.big.clean", "touch .git/lfs/tmp && cat")
    jailed.git("config", "filter.big.required", "true")
    (jailed.root / ".git/lfs").mkdir()
    jailed.simple("echo new > a.bin", run="git diff", files={".gitattributes": "*.bin filter=big", "a.bin": "old"})
    assert jailed.run()["status"] == "verified"


def test_root_can_work_in_another_users_project(jailed):
    if os.getuid():
        pytest.skip("only root can give a project away")
    jailed.simple("touch code; ! touch .git/x ~/x")
    jailed.sh("chown", "-R", "1000:1000", ".")
    assert jailed.run()["files"] == ["code"]
    assert not (jailed.root / ".git/x").exists()


def test_what_doctor_puts_back_can_be_had_again(bare):
    bare.simple("true", run="touch $OUT/in; " + until("$OUT/edited"), files={"notes": "old\n"})
    doctor = bare.start("doctor")
    bare.sh("sh", "-c", until("$OUT/in") + "echo mine > notes; touch $OUT/edited")
    way_back = doctor.stdout.read().partition("your own edit: nightrail")[2].splitlines()[0]
    bare.sh("sh", "-c", f"{sys.executable} -m nightrail {way_back}")
    assert bare.read("notes") == "mine"
