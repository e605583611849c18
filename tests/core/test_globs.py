import pytest

from nightrail.core.change import Change
from nightrail.core.globs import Globs
from nightrail.core.loop import Loop, Rails
from nightrail.core.path_policy import PathPolicy


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("src/*.ts", "src/.a.ts", "src/deep/a.ts"),
        ("src/**", "src/a/b/.c", "source/a"),
        ("**/*.sql", "top.sql", "top.sqlx"),
        ("./db", "db/a/b", "dbx/a"),
        ("/db/", "db/a", "x/db/a"),
        ("**/migrations", "a/migrations/1.sql", "a/migrations2/1.sql"),
        ("apps/*/", "apps/web/src/a", "libs/web/a"),
        ("app/[id]/", "app/[id]/page", "app/x/page"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/[id]/page.css"),
        ("app/[[...slug]]/**", "app/[[...slug]]/a/b", "app/other/a"),
        ("v?.[a-c]", "v1.b", "v12.b"),
        ("**", "a/line\nbreak", "../sibling"),
    ],
)
def test_patterns(pattern, inside, outside):
    assert (Globs([pattern]).matches(inside), Globs([pattern]).matches(outside)) == (True, False)


def test_a_grant_opens_one_path_under_every_rail_but_never_the_config():
    loop = Loop(rails=Rails(forbidden_paths=["db/"]), protect=["db/"], scope=["web/"])
    policy = PathPolicy(loop, granted=["db/a", "db/", "nightrail.yaml"])
    changes = [Change(path, "modified") for path in ("db/a", "db/b", "nightrail.yaml")]
    assert policy.forbidden_in(changes) == list(policy.out_of_scope(changes)) == ["db/b", "nightrail.yaml"]
    assert list(policy.protected_in(changes)) == ["db/b"]


@pytest.mark.parametrize(("typed", "stored"), [("\xe9", "e\u0301"), ("e\u0301", "\xe9")])
def test_an_accent_matches_however_it_is_stored(typed, stored):
    for pattern in f"donn{typed}es/", f"*{typed}es/*.sql", "donn?es":
        assert Globs([pattern]).matches(f"donn{stored}es/a.sql")
    assert Globs([f"donn{typed}es/"]).names(f"donn{stored}es")
    assert not Globs([f"donn{typed}es/"]).matches("donnees/a.sql")
