import os
import subprocess
import sys
from pathlib import Path

from backlog.nights import BRANCH, landed
from sample import spends


def test_forty_items_land_through_three_hosts_of_which_one_is_killed(p, serverless):
    hold = "[ $WORKER = host1 ] && [ $n -gt 12 ] && { touch $OUT/held; sleep 60; }"
    p.simple(f"{spends(0.25)} {hold}; readlink /proc/self/ns/net > $NIGHTRAIL_ITEM")
    names = [f"task-{n}" for n in range(40)]
    (p.out / "TODO.md").write_text("".join(f"- [ ] {name}\n" for name in names))
    p.json("import", str(p.out / "TODO.md"))
    alone = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    env = p.env | {"PYTHONPATH": str(Path(__file__).parents[1]), "PATH": f"{p.env['PATH']}:/usr/sbin"}
    done = subprocess.run(
        [*alone, sys.executable, "-m", "cluster.hosts", p.root.parent], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (sorted(landed(p)), p.calls("worker")) == (sorted(names), 41)
    assert {each["worker"] for each in p.json("status")["rounds"]} == {"host1", "host2", "host3"}
    assert len({p.git("show", f"{BRANCH}:{name}") for name in names}) == 3
    assert "host1 fell silent" in p.cli("report").stdout
