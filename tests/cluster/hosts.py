"""Run as root of a new network namespace: a night through three workers, each in a namespace of its own.

One worker is killed while it holds a round.
"""

import subprocess
import sys
from pathlib import Path

from cluster.fleet import Fleet
from sample import Sample, wait_for

SERVER = "10.77.0.1"
# A bridge with no address of its own borrows a port's, and cuts off every host for seconds when that port goes.
HUB = "link add hub address 02:00:00:00:00:01 type bridge"
JOINED = 'until ip link show eth0; do sleep .05; done; ip addr add "$0"/24 dev eth0; ip link set eth0 up; exec "$@"'


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def main(folder):
    for command in ("link set lo up", HUB, f"addr add {SERVER}/24 dev hub", "link set hub up"):
        ip(command)
    p = Sample(folder, sandboxed=True, git=False)
    fleet = Fleet(p, SERVER)
    try:
        fleet.start_server(ip="0.0.0.0")  # this namespace has only its loopback and the bridge
        workers = []
        for n in (1, 2, 3):
            apart = ["unshare", "--net", "sh", "-c", JOINED, f"10.77.0.{n + 1}", *fleet.program]
            workers.append(worker := fleet.worker(f"host{n}", program=apart, ready=False))
            wait_for(
                lambda pid=worker.pid: Path(f"/proc/{pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()
            )
            ip(f"link add port{n} master hub up type veth peer name eth0 netns {worker.pid}")
        wait_for(lambda: all("takes rounds" in fleet.said(f"host{n}") for n in (1, 2, 3)))
        night = fleet.start_night()
        wait_for(lambda: (p.out / "held").exists() or night.poll() is not None, 120)
        workers[0].kill()
        return night.wait(180)
    finally:
        fleet.close()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
