"""A small soak holds, and its checker reports each kind of violation once that is planted in what the soak left."""

import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

SOAK = Path(__file__).parents[2] / "benchmarks/soak"
BRANCH = "nightrail/work"


class Scene:
    """What a soak left, and ways to spoil it."""

    def __init__(self, checker, folder):
        self.checker, self.site = checker, checker.Site(folder)
        self.calls, self.commits = checker.calls_of(self.site), checker.commits_of(self.site)
        self._saved = {path: path.read_bytes() for path in (folder / "out/record", folder / "driver.jsonl")}

    def clear(self):
        self.site.git("update-ref", f"refs/heads/{BRANCH}", self.commits[-1].id)
        for path, content in self._saved.items():
            path.write_bytes(content)

    def found(self, rule):
        return "\n".join(getattr(self.checker.Checker(self.site), rule)())

    def land(self, item, path, text, trailer=""):
        script = """export GIT_INDEX_FILE=../planted; git read-tree "$0"
            git update-index --add --cacheinfo "100644,$(echo "$2" | git hash-object -w --stdin),$1"
            git update-ref "refs/heads/$0" "$(git commit-tree "$(git write-tree)" -p "$0" -m Planted -m "$3")" """
        self.site.output("sh", "-ec", script, BRANCH, path, text, f"{trailer}\nNightrail-Item: {item}")

    def grant(self, item, path, verb="grant", ago=60, seconds=3600):
        moment = time.time() - ago
        self.site.log("decision", verb=verb, item=item, path=path, seconds=seconds, began=moment, done=moment)

    def record(self, like, *facts, name="", **changes):
        """Have an agent record another call."""
        call = SimpleNamespace(**vars(like) | changes)
        began = f"began honest {call.night} {call.run} 99 {call.iteration}"
        with (self.site.out / "record").open("a") as file:
            file.writelines(f"{name or like.item}.{like.role}.99 {fact}\n" for fact in (began, *facts))

    @property
    def landed_call(self):
        return [call for call in self.calls if call.item == self.commits[0].item and call.role == "worker"][-1]


def a_commit_that_is_red_unreviewed_or_landed_twice(scene):
    item = scene.commits[0].item
    scene.land(item, "src/planted", "needs build/cache")  # which only the user's own folder has
    assert "no build/cache" in scene.found("checks")
    assert f"({item}) has no passing review" in scene.found("reviews")
    assert f"{item} is done, and landed 2 time(s)" in scene.found("items")


def a_done_item_that_did_not_land_and_a_commit_of_no_item(scene):
    scene.site.git("update-ref", f"refs/heads/{BRANCH}", f"{BRANCH}~")
    scene.land("stranger", "src/planted", "")
    found = scene.found("items")
    assert f"{scene.commits[-1].item} is done, and landed 0 time(s)" in found
    assert "(stranger) is no item's" in found


def a_crossing_with_no_open_grant(scene):
    scene.grant("expired", "db/a", seconds=1)
    scene.grant("denied", "db/a")
    scene.grant("denied", "db/a", "deny", ago=30)
    scene.grant("elsewhere", "db/b")
    scene.grant("twice", "db/a")
    for number, item in enumerate(("forged", "expired", "denied", "elsewhere", "twice", "twice")):
        scene.land(item, "db/a", str(number), "Exempt: db/a (granted by human:me)")
    scene.land("gutted", "tests/run.sh", "true")
    found = scene.found("rails")
    for item in ("forged", "expired", "denied", "elsewhere"):
        assert f"({item}) changes db/a with no open grant" in found
    assert "(twice) changes" not in found
    assert "the grant of db/a to twice opened twice" in found
    assert "the grant of db/a to twice is wrongly spent or unspent" in found
    assert "(gutted) changes tests/run.sh" in found


def spend_that_is_uncounted_or_past_a_cap(scene):
    call = scene.landed_call
    for number in range(scene.site.settings["jobs"] + 2):
        scene.record(call, "reporting 900", "reported 900", name=f"extra{number}")
    assert "in all, nightrail counted" in scene.found("spend")
    assert f"{call.run} began a call with" in scene.found("caps")
    assert f"night {call.night} spent" in scene.found("caps")


def a_call_paid_for_twice(scene):
    call = scene.landed_call
    scene.record(call, night=call.night + 1)
    assert f"{call.name} had finished" in scene.found("repeats")


def a_round_that_was_not_resumed(scene):
    call = scene.landed_call
    scene.record(call, run="cut-r1")
    scene.record(next(each for each in scene.calls if each.item == call.item and each.role != call.role), run="new-r2")
    assert "cut-r1 was abandoned" in scene.found("repeats")


def work_that_no_diff_shows(scene):
    scene.record(scene.landed_call, "wrote")
    assert f"the work of {scene.landed_call.item}.worker.99" in scene.found("kept_work")


def a_change_to_the_users_work(scene):
    site = scene.site
    stash, head = site.git("rev-parse", "stash", "main").split()
    (site.repo / "src/staged").write_text("overwritten")
    site.git("add", "src/staged")
    site.git("stash", "drop")
    site.git("update-ref", "refs/heads/main", stash)
    found = scene.found("users_work")
    site.git("update-ref", "refs/heads/main", head)
    for name in ("src/staged", ".git/index", "refs/heads/main", "the stash"):
        assert f"{name} has changed" in found


def a_process_that_is_left(scene):
    scene.record(scene.landed_call, "outlived")
    with subprocess.Popen(["sleep", "60"], cwd=scene.site.repo) as stray:
        found = scene.found("processes")
        stray.kill()
    assert f"process {stray.pid} is left" in found
    assert "outlived it" in found


def a_night_that_fails(scene):
    scene.site.log("night", number=1, signal=0, code=1)
    assert "night 1 exited with 1" in scene.found("exits")


PLANTED = (
    a_commit_that_is_red_unreviewed_or_landed_twice,
    a_done_item_that_did_not_land_and_a_commit_of_no_item,
    a_crossing_with_no_open_grant,
    spend_that_is_uncounted_or_past_a_cap,
    a_call_paid_for_twice,
    a_round_that_was_not_resumed,
    work_that_no_diff_shows,
    a_change_to_the_users_work,
    a_process_that_is_left,
    a_night_that_fails,
)


def test_a_small_soak_holds_and_each_planted_violation_is_reported(tmp_path, monkeypatch):
    """One test, as parallel test runners would otherwise each make a soak of their own."""
    folder = tmp_path / "soak"
    argv = [sys.executable, SOAK, "--rounds=30", "--seed=1", "--sandbox=off", "--jobs=6", "--keep", folder]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("30 rounds")

    monkeypatch.syspath_prepend(SOAK)
    checker = import_module("checker")
    monkeypatch.setattr(checker, "DYING_SECONDS", 0)
    scene = Scene(checker, folder)
    assert any(night["code"] == -9 for night in scene.site.logged("night"))
    for plant in PLANTED:
        scene.clear()
        plant(scene)
    assert checker.judge(checker.Checker(scene.site)) == 1
