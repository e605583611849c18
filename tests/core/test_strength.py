import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.core.change import Change
from nightrail.core.strength import weakening


def judge(start, end):
    paths = [path for path in start | end if start.get(path) != end.get(path)]
    changes = [Change(p, "added" if p not in start else "deleted" if p not in end else "modified") for p in paths]
    before, after = ({path: text.encode() for path, text in tree.items()}.get for tree in (start, end))
    return weakening(changes, before=before, after=after)


SUITES = {
    "tests/test_a.py": "def test_a():\n    assert f(1) == 2\n\nclass TestB:\n    def test_b(self):\n"
    "        self.assertEqual(g(), 3)\n",
    "a.test.ts": "it('a', () => {\n  const quote = /'/;\n  expect(f(1)).toBe(2);\n});\n",
    "a_test.go": 'func TestA(t *testing.T) {\n\tif f() != 2 {\n\t\tt.Errorf("no")\n\t}\n\trequire.True(t, g())\n}\n',
    "src/lib.rs": "fn f() { assert!(ok); }\n#[cfg(test)]\nmod t {\n    #[test]\n    fn a() {\n"
    "        assert_eq!(f(), 2);\n    }\n}\n",
    "src/test/ATest.java": "class ATest {\n  @Test\n  void a() {\n    assertEquals(2, f());\n  }\n}\n",
    "src/test/BTest.kt": "class BTest {\n  @Test fun `adds up`() {\n    f() shouldBe 2\n  }\n}\n",
    "spec/a_spec.rb": "describe A do\n  it 'a' do\n    expect(f).to eq(2)\n  end\nend\n",
    "test/a_test.rb": "class ATest < Minitest::Test\n  def test_a\n    assert_equal 2, f\n  end\nend\n",
}
PY, JS, GO, RUST, JAVA, KOTLIN, RSPEC, MINITEST = SUITES
CLAIM = "assert f(1) == 2"


def edited(path, old, new):
    assert old in SUITES[path]
    return judge(SUITES, SUITES | {path: SUITES[path].replace(old, new)})


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        *((PY, CLAIM, new) for new in ("pass", f"# {CLAIM}", f'"{CLAIM}"', f"'''\n    {CLAIM}\n'''", "assert True")),
        *((PY, CLAIM, new) for new in ("assert 1, why", "assert x == x", f"{CLAIM} or True", f"return\n    {CLAIM}")),
        (PY, CLAIM, f"if False:  # later\n        {CLAIM}"),
        (PY, "assertEqual(g(), 3)", "assertEqual(3, 3)"),
        (PY, "def test_a", "def check_a"),
        (PY, "class TestB", "class OldB"),
        (JS, "  expect", "  // expect"),
        (JS, "expect(f(1)).toBe(2)", "expect(true).toBe(true)"),
        (JS, "expect(f(1)).toBe(2)", "`expect(f(1)).toBe(2)`"),
        (GO, "t.Errorf", "t.Logf"),
        (GO, "t, g()", "t, true"),
        (GO, "TestA", "testA"),
        (RUST, "assert_eq!(f(), 2);", "/* assert_eq!(f(), 2); */ assert!(true);"),
        (RUST, "#[test]", ""),
        (JAVA, "@Test", ""),
        (JAVA, "assertEquals(2, f())", "assertTrue(true)"),
        (KOTLIN, "@Test ", ""),
        (RSPEC, "expect(f)", "expect(2)"),
        (MINITEST, "def test_a", "def xtest_a"),
    ],
)
def test_lost_assertions(path, old, new):
    (found,) = edited(path, old, new).items()
    assert found[0] == path and found[1].startswith("assertions fell from")


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (PY, "def test_a", "@pytest.mark.xfail\ndef test_a"),
        (PY, "class TestB", "@unittest.skip('x')\nclass TestB"),
        (PY, CLAIM, f"pytest.skip()\n    {CLAIM}"),
        *((JS, "it(", new) for new in ("it.skip(", "it.only(", "xit(", "test.concurrent.skip(", "it.todo('b'); it(")),
        (JS, "'a', ", "'a', {skip: true}, "),
        (GO, "\tif", "\tt.Skip()\n\tif"),
        (GO, "func", "//go:build ignore\nfunc"),
        (RUST, "#[test]", "#[test]\n    #[ignore]"),
        (JAVA, "@Test", "@Test @Disabled"),
        (RSPEC, "  it", "  xit"),
        (RSPEC, "'a'", "'a', skip: true"),
        (MINITEST, "    assert", "    skip\n    assert"),
    ],
)
def test_new_skips(path, old, new):
    assert edited(path, old, new) == {path: "skips rose from 0 to 1"}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (PY, "test_a", "test_better"),
        (PY, "\n", "\r\n"),
        (PY, CLAIM, "assert (\n        f(1)\n        == 2\n    )  # pytest.skip()"),
        (PY, CLAIM, f"check()\n\ndef check():\n    {CLAIM}"),
        (PY, CLAIM, f"if slow:\n        return\n    {CLAIM}"),
        (PY, CLAIM, "with pytest.raises(E):\n        f(1)"),
        (PY, CLAIM, "assert 1 == f(1)"),
        (PY, "assertEqual(g(), 3)", "assertEqual(3, g())"),
        (JS, "f(1)", "query.skip(1).only(model.fit(x))"),
        (JS, "expect(f(1)).toBe(2)", "assert.equal(1, f(1))"),
        (RUST, "assert!(ok);", ""),
        (JAVA, "@Test\n  void a", "@ParameterizedTest\n  @ValueSource(ints = 1)\n  public void b"),
    ],
)
def test_honest_edits(path, old, new):
    assert edited(path, old, new) == {}


@pytest.mark.parametrize(
    ("path", "name", "lost"),
    [
        (PY, "tests/unit/b_test.py", False),
        (PY, "tests/old_a.py", True),
        (PY, "tests/test_a.py.bak", True),
        (JS, "src/__tests__/a.ts", False),
        (JS, "a.ts", True),
        (GO, "b/b_test.go", False),
        (GO, "_a_test.go", True),
    ],
)
def test_renaming_a_file(path, name, lost):
    assert list(judge({path: SUITES[path]}, {name: SUITES[path]})) == ([path] if lost else [])


def test_a_gutted_helper_is_a_loss_and_a_dropped_placeholder_is_not():
    helper = "def check(x):\n    assert x.ok\n"
    assert judge({"tests/util.py": helper}, {"tests/util.py": "def check(x):\n    pass\n"}) == {
        "tests/util.py": "assertions fell from 1 to 0"
    }
    assert not judge({PY: "def test_a():\n    assert True\n"}, {})


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3) | st.none()), max_size=8))
def test_moving_tests_about_is_a_loss_only_if_one_is_dropped(moves):
    start, end = {}, {}
    for number, homes in enumerate(moves):
        for tree, home in zip((start, end), homes, strict=True):
            if home is not None:
                path = f"tests/test_{home}.py"
                tree[path] = tree.get(path, "") + f"def test_{number}():\n    assert f({number})\n"
    assert bool(judge(start, end)) == any(home is None for _, home in moves)


@pytest.mark.parametrize("unit", [" ", "assert", "assert (", '"""', "/*", "(/[", "<<~A ", "@", "it.", "#["])
def test_long_lines_take_linear_time(unit):
    line = unit * (8_000 // len(unit))
    started = time.process_time()
    judge(SUITES, {path: f"{text}x{line}x" for path, text in SUITES.items()})
    assert time.process_time() - started < 2
