from backlog.nights import add, work


def test_items_fail_alike_though_the_output_names_their_worktrees(bare):
    bare.simple(
        "touch new",
        'test ! -e new || { echo "$PWD/app.py: the database is down"; exit 1; }',
        backlog={"max_attempts": 1},
    )
    add(bare, "a", "b", "c")
    assert work(bare)["cause"] == "stall"
