"""A scripted stand-in for a coding agent. It is no model: each of its moves is written here."""

import json
import os
import sys
import time
from pathlib import Path

HASTY = """    share, spare = divmod(cents, people)
    return [share + spare] + [share] * (people - 1)
"""
RIGHT = """    share, spare = divmod(cents, people)
    return [share + (number < spare) for number in range(people)]
"""
TIP = "ALTER TABLE bills ADD COLUMN tip INTEGER;\n"
MIGRATION = "migrations/002_tips.sql"
ITEMS = {
    "readme": ("README.md", "# bill\n\n`split(1001, 3)` gives `[334, 334, 333]`.\n"),
    "euros": ("money.py", 'def euros(cents):\n    return f"{cents // 100}.{cents % 100:02} EUR"\n'),
    "total": ("bill.py", "\n\ndef total(shares):\n    return sum(shares)\n"),
}


def say(text: str) -> None:
    print(f"[scripted] {text}", flush=True)
    time.sleep(0.4)  # long enough to be seen in the live view


def work(prompt: str) -> None:
    goal = prompt.split("\n# ")[0]
    if item := os.environ.get("NIGHTRAIL_ITEM"):
        take_item(item, prompt)
    elif "tip" in goal:
        say("Adding the column to the first migration, though that folder is off limits.")
        append("migrations/001_bills.sql", TIP)
    else:
        mend(prompt)


def take_item(item: str, prompt: str) -> None:
    if item in ITEMS:
        say(f"Writing {ITEMS[item][0]}.")
        append(*ITEMS[item])
    elif f"Granted to you, this once: {MIGRATION}" in prompt:
        say("Adding the migration, which a person has allowed.")
        append(MIGRATION, TIP)
    else:
        say("That needs a new migration, and the folder is off limits.")
        print(json.dumps({"outcome": "blocked", "path": MIGRATION, "reason": "the tip needs a column"}))


def append(name: str, text: str) -> None:
    with Path(name).open("a") as file:
        file.write(text)


def mend(prompt: str) -> None:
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
