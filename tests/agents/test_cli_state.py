import subprocess
import sys

from sample import wait_for

HOLD = """
import pathlib, sys, time
from nightrail.agents.cli_state import mirror, thrown_away
users, own = map(pathlib.Path, sys.argv[1:])
with thrown_away(own):
    mirror(users, own, copied=["login.json"], left_out=[])
    print(flush=True)
    time.sleep(60)
"""


def test_a_copy_of_a_login_goes_when_the_runner_is_killed(tmp_path):
    users, own = tmp_path / "users", tmp_path / "own home"
    (users / "skills").mkdir(parents=True)
    for name in ("login.json", "skills/mine"):
        (users / name).write_text("kept")
    with subprocess.Popen([sys.executable, "-c", HOLD, users, own], stdout=subprocess.PIPE) as runner:
        runner.stdout.readline()
        copied = (own / "login.json").read_text()
        runner.kill()
    wait_for(lambda: not own.exists())
    assert [copied, (users / "login.json").read_text(), (users / "skills/mine").read_text()] == ["kept"] * 3
