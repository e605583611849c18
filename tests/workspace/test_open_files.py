import subprocess
import sys

CROWD = """
import os, pathlib, resource
from nightrail.workspace.process import supervise
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1000))
held = [open(os.devnull) for _ in range(250)]
print(supervise(["true"], cwd=pathlib.Path(), env=os.environ, on_stdout=print).code)
"""


def test_a_command_starts_beside_many_others_under_the_limit_of_macos():
    assert subprocess.check_output([sys.executable, "-c", CROWD], text=True) == "0\n"
