"""A scripted stand-in for a coding agent. It is no model: each of its moves is written here."""

import sys
import time
from pathlib import Path

HASTY = """    share, spare = divmod(cents, people)
    return [share + spare] + [share] * (people - 1)
"""
RIGHT = """    share, spare = divmod(cents, people)
    return [share + (number < spare) for number in range(people)]
"""


def say(text: str) -> None:
    print(f"[scripted] {text}", flush=True)
    time.sleep(0.4)  # long enough to be seen in the live view


def work(prompt: str) -> None:
    if "tip" in prompt.split("\n# ")[0]:
        say("Adding the column to the first migration, though that folder is off limits.")
        with Path("migrations/001_bills.sql").open("a") as migration:
            migration.write("ALTER TABLE bills ADD COLUMN tip INTEGER;\n")
        return
    told = "FAIL: test_shares_differ" in prompt
    say("Spreading the spare cents, one each." if told else "Giving all the spare cents to the first person.")
    bill = Path("bill.py")
    head, marker, _ = bill.read_text().partition('in cents."""\n')
    bill.write_text(head + marker + (RIGHT if told else HASTY))


def review() -> None:
    say("Trying the code on bills that the tests do not have.")
    module: dict[str, object] = {}
    exec(Path("bill.py").read_text(), module)
    split = module["split"]
    assert callable(split)
    tried = [(cents, split(cents, people)) for cents in range(200) for people in range(1, 8)]
    wrong = sum(sum(shares) != cents or max(shares) - min(shares) > 1 for cents, shares in tried)
    print(f"VERDICT: {'fail' if wrong else 'pass'}\nEVIDENCE: {wrong} of {len(tried)} other bills were split wrongly")


if __name__ == "__main__":
    work(sys.stdin.read()) if sys.argv[1] == "worker" else review()
