from backlog.nights import OWN_FILE, add
from workspace.test_formats import begin


def test_a_sha256_repository_is_refused(p, fleet):
    begin(p, "sha256")
    p.simple(OWN_FILE)
    add(p, "a")
    fleet.worker("far")
    done = p.cli("work", "--temporal", fleet.address)
    assert (done.returncode != 0, "cannot take a SHA-256" in done.stdout + done.stderr) == (True, True)
    assert p.calls("worker") == 0
