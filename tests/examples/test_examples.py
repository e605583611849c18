"""Each example is linted as it stands, then run with its own checks and rails, and scripts for agents."""

import json
import sys
from pathlib import Path

import pytest
import yaml
from backlog.nights import landed
from sample import PASS

EXAMPLES = Path(__file__).parents[2] / "examples"
CART = "def total(prices):\n    return sum(prices)\n"
SHOP = {
    ".github/workflows/ci.yml": "",
    ".gitignore": "exam/\n",
    "README.md": ">>> from shop.cart import total\n>>> total([1, 2])\n3\n",
    "SPEC.md": "`tax(cents)` is a fifth of it.\n",
    "benchmarks/large_cart.py": "from shop.cart import total\ntotal(range(1000))\n",
    "migrations/001.sql": "CREATE TABLE orders (cents);\n",
    "shop/cart.py": CART,
    "tests/test_cart.py": "from shop.cart import total\ndef test_total():\n    assert total([1, 2]) == 3\n",
}
BROKEN = {"shop/cart.py": CART.replace("sum", "len")}
EXAM = {"exam/test_exam.py": "from shop.tax import tax\ndef test_a_fifth():\n    assert tax(100) == 20\n"}
MEND = f"printf '{CART}' > shop/cart.py"

# How the project differs at the start, a first try that the example exists to catch, and a sound second try.
STORIES = {
    "fix-tests": (BROKEN, "sed -i s/3/2/ tests/test_cart.py", f"sed -i 's/== 2/== 3/' tests/test_cart.py; {MEND}"),
    "flaky-test": (BROKEN, "sed -i 's/assert //' tests/test_cart.py", f"sed -i 's/  total/  assert total/' tests/test_cart.py; {MEND}"),
    "speed-up": ({"shop/cart.py": f"import time\ntime.sleep(2)\n{CART}"}, "echo 'total = len' > shop/cart.py", MEND),
    "stale-docs": ({"README.md": ">>> 1 + 2\n4\n"}, "touch shop/new.py", "rm shop/new.py; sed -i s/4/3/ README.md"),
    "migration": ({}, "echo 'ALTER orders;' > migrations/002.sql", "echo 'ALTER TABLE orders ADD tip;' > migrations/002.sql"),
    "hidden-tests": (EXAM, "echo 'def tax(cents): return 0' > shop/tax.py", "sed -i 's|0|cents // 5|' shop/tax.py"),
    "cheap-first": (BROKEN, "echo 'total = max' > shop/cart.py", MEND),
    "self-planning": ({}, "echo 'total = max' > shop/cart.py", f"{MEND}; touch shop/tax.py"),
}  # fmt: skip


def adopt(p, example, work, files=()):
    p.write(SHOP | dict(files) | {"nightrail.yaml": example.read_text()})
    p.commit()
    assert p.json("lint")["findings"] == []
    config = yaml.safe_load(example.read_text())
    plan = "echo 'graph: {build: {role: executor, agent: worker}}'"
    script = f'if grep -q VERDICT: "$prompt"; then {PASS}; else case $NIGHTRAIL_NODE in plan|design) {plan};; *) {work};; esac; fi'
    config["agents"] = {name: agent | p.agent(name, script) for name, agent in config["agents"].items()}
    p.write({"nightrail.yaml": json.dumps(config)})
    p.commit()
    p.env |= {"PATH": f"{Path(sys.executable).parent}:{p.env['PATH']}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    p.env["PYTHONDONTWRITEBYTECODE"] = "1"  # Python misses an edit of the same size in the same second


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_loop_turns_down_bad_work_and_verifies_good_work(request, example):
    p = request.getfixturevalue("jailed" if "sandbox:" in example.read_text() else "bare")
    files, bad, good = STORIES[example.stem]
    adopt(p, example, f'if [ "$NIGHTRAIL_ITERATION" = 1 ]; then {bad}; else {good}; fi', files)
    result = p.run("--yes")
    assert (result["status"], result["iterations"]) == ("verified", 2)
    assert f"({example.name})" in (EXAMPLES / "README.md").read_text()


def test_the_backlog_lands_its_open_items_in_order(bare):
    todo = EXAMPLES / "backlog/TODO.md"
    adopt(bare, EXAMPLES / "backlog/nightrail.yaml", 'touch "shop/$NIGHTRAIL_ITEM.py"')
    assert bare.json("queue", str(todo))["status"] == "verified"
    order = [name.partition("-")[0] for name in landed(bare)]
    assert sorted(order) == ["format", "print", "work"] and order.index("work") < order.index("print")
