import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.core.change import Change
from nightrail.core.strength import weakening


def judge(start, end, *commands):
    paths = [path for path in start | end if start.get(path) != end.get(path)]
    changes = [Change(p, "added" if p not in start else "deleted" if p not in end else "modified") for p in paths]
    before, after = ({path: text.encode() for path, text in tree.items()}.get for tree in (start, end))
    return weakening(changes, before=before, after=after, commands=commands)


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
EXPECT = "expect(f(1)).toBe(2);"
EXITS = ["return None", "return f(\n        1\n    )", "sys.exit(0)", "if True: return", "if 1:\n        return"]


def tried(handler):
    return f"try:\n        {CLAIM}\n    {handler}"


def edited(path, old, new):
    assert old in SUITES[path]
    return judge(SUITES, SUITES | {path: SUITES[path].replace(old, new)})


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        *((PY, CLAIM, new) for new in ("pass", f"# {CLAIM}", f'"{CLAIM}"', f"'''\n    {CLAIM}\n'''", "assert True")),
        *((PY, CLAIM, new) for new in ("assert 1, why", "assert x == x", f"{CLAIM} or True", f"return\n    {CLAIM}")),
        (PY, CLAIM, f"if False:  # later\n        {CLAIM}"),
        *((PY, CLAIM, f"{leave}\n    {CLAIM}") for leave in EXITS),
        (PY, CLAIM, f"return; {CLAIM}"),
        (PY, CLAIM, f"if True:\n        pass\n    else:\n        {CLAIM}"),
        *((PY, "class", f"{new}\nclass") for new in ("def test_a(): pass", "test_a = None", "del test_a")),
        (PY, "3)\n", "3)\n    def test_b(self):\n        pass\n"),
        (PY, "3)\n", "3)\nclass TestB:\n    pass\n"),
        (PY, CLAIM, tried("except AssertionError:\n        pass")),
        (PY, CLAIM, tried("except OSError:\n        raise\n    except Exception as e:\n        print(e)")),
        (PY, CLAIM, tried("except: pass")),
        (PY, CLAIM, tried("finally:\n        return")),
        (PY, CLAIM, f"with contextlib.suppress(AssertionError):\n        {CLAIM}"),
        *((JS, EXPECT, f"{new}\n  {EXPECT}") for new in ("return null;", "if (true) { return; }", "process.exit(0);")),
        (JS, "() => {", "() => { return;"),
        (JS, EXPECT, f"try {{\n    {EXPECT}\n  }} catch (e) {{\n    console.log(e);\n  }}"),
        (JS, EXPECT, f"try {{ {EXPECT} }} catch {{}}"),
        (GO, "\trequire", "\tif true {\n\t\treturn\n\t}\n\trequire"),
        (RUST, "assert_eq", "return Ok(());\n        assert_eq"),
        (JAVA, "assertEquals(2, f());", "try { assertEquals(2, f()); } catch (AssertionError e) {}"),
        (RSPEC, "    expect", "    next if true\n    expect"),
        (MINITEST, "  end", "  rescue Minitest::Assertion\n  end"),
        (MINITEST, "  end", "  end\n  def test_a\n  end"),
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
        (PY, "def test_a", "import os, pytest as p; p.skip(allow_module_level=True)\ndef test_a"),
        (PY, CLAIM, f"from pytest import skip; skip()\n    {CLAIM}"),
        (PY, "def test_a", "from unittest import (\n    mock,\n    skip as s,\n)\n@s('x')\ndef test_a"),
        (PY, "def test_a", "from pytest import mark as m\n@m.xfail\ndef test_a"),
        (PY, "def test_a", "m = pytest.mark\n@m.skip\ndef test_a"),
        (PY, "def test_a", "pytestmark = pytest.mark.skip\ndef test_a"),
        (JS, "it(", "check.skip("),
        (GO, "\tif", "\ttt.SkipNow()\n\tif"),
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
        (PY, CLAIM, f"def fake():\n        return 1\n    {CLAIM}"),
        (PY, CLAIM, tried("finally:\n        close()")),
        (PY, CLAIM, tried("except OSError:\n        pass")),
        (PY, CLAIM, tried("except Exception:\n        dump()\n        raise")),
        (PY, CLAIM, tried("except AssertionError as e:\n        errors.append(e)")),
        (PY, "class", "test_a = retried(test_a)\nclass"),
        (PY, "3)\n", "3)\nclass TestC:\n    def test_b(self):\n        pass\n"),
        (PY, "def test_a", "from itertools import islice as s\nfrom unittest import skip\ns(x)\ndef test_a"),
        (JS, EXPECT, f"return {EXPECT}"),
        (JS, EXPECT, f"return get({{\n    a: 1,\n  }}).then(() => {{\n    {EXPECT}\n  }});"),
        (JS, EXPECT, f"return go();\n  function go() {{\n    {EXPECT}\n  }}"),
        (JS, EXPECT, f"try {{\n    {EXPECT}\n  }} catch (e) {{\n    done(e);\n  }}"),
        (JAVA, "assertEquals(2, f());", "try { assertEquals(2, f()); } catch (IOException e) {}"),
        (MINITEST, "    assert", "    return if slow\n    assert"),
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


@pytest.mark.parametrize(
    ("command", "path", "name", "lost"),
    [
        ("pytest tests", PY, "old/test_a.py", True),
        ("pytest tests", PY, "tests/unit/test_a.py", False),
        ("pytest tests old", PY, "old/test_a.py", False),
        ("pytest tests/test_a.py::test_a", PY, "tests/test_b.py", True),
        ("pytest --ignore=tests/old", PY, "tests/old/test_a.py", True),
        ("pytest -n auto", PY, "old/test_a.py", True),
        ("pytest .", PY, "old/test_a.py", False),
        ("pytest .", PY, ".old/test_a.py", True),
        ("pytest $WHERE", PY, "old/test_a.py", False),
        ("pytest other", PY, "old/test_a.py", False),
        ("make test", PY, "old/test_a.py", True),
        ("python -m unittest discover -s tests", PY, "old/test_a.py", True),
        ("python -m unittest tests.test_a.TestB", PY, "tests/test_b.py", True),
        ("true", PY, "old/test_a.py", False),
        ("npx vitest run", JS, "old/a.test.ts", False),
        ("npx mocha '*.test.ts'", JS, "old/a.spec.ts", True),
        ("go test ./...", GO, "b/a_test.go", False),
        ("go test ./...", GO, "_old/a_test.go", True),
        ("bundle exec rspec", RSPEC, "old/a_spec.rb", True),
        ("mvn test", JAVA, "old/ATest.java", True),
        ("mvn test", JAVA, "core/src/test/ATest.java", False),
    ],
)
def test_moving_a_file_out_of_what_the_checks_collect(command, path, name, lost):
    project = {"pytest.ini": "[pytest]\ntestpaths = tests\n", "Makefile": "test:\n\tuv run pytest -q tests/\n"}
    found = judge(project | {path: SUITES[path]}, project | {name: SUITES[path]}, command)
    assert list(found) == ([path] if lost else [])


def test_assertions_may_move_to_a_helper_that_is_not_collected():
    end = {"tests/unit/test_a.py": "def test_a():\n    check()\n", "tests/util.py": f"def check():\n    {CLAIM}\n"}
    assert not judge({"tests/unit/test_a.py": f"def test_a():\n    {CLAIM}\n"}, end, "pytest tests/unit")


def test_a_new_test_may_be_skipped_on_a_condition():
    def with_new(mark, rest=SUITES[PY]):
        return judge(SUITES, SUITES | {PY: f"{rest}\n@pytest.mark.{mark}\ndef test_new():\n    {CLAIM}\n"})

    assert not with_new("skipif(WIN)")
    assert with_new("skip") == {PY: "skips rose from 0 to 1"}
    assert with_new("skipif(WIN)", SUITES[PY].partition("\n\n")[2]) == {PY: "skips rose from 0 to 1"}  # a renaming
    go = 'func TestB(t *testing.T) {\n\tif windows {\n\t\tt.Skip("no")\n\t}\n\trequire.True(t, h())\n}\n'
    assert not judge(SUITES, SUITES | {GO: SUITES[GO] + go})


def test_a_named_skip_counts_at_each_use():
    def suite(head, *marks):
        return {PY: head + "".join(f"{mark}\ndef test_{n}():\n    {CLAIM}\n" for n, mark in enumerate(marks))}

    mark = "pytest.mark.skipif(WIN)"
    named = suite(f"posix = {mark}\n", "@posix", "@posix", "")
    assert not judge(suite("", f"@{mark}", f"@{mark}", ""), named)
    assert judge(named, suite(f"posix = {mark}\n", "@posix", "@posix", "@posix")) == {PY: "skips rose from 2 to 3"}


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


@pytest.mark.parametrize(
    "unit",
    [
        " ",
        "assert",
        "assert (",
        '"""',
        "/*",
        "(/[",
        "<<~A ",
        "@",
        "it.",
        "#[",
        "import (",
        "try:\n",
        "except:\n",
        " if ",
        "} catch ",
    ],
)
def test_long_lines_take_linear_time(unit):
    line = unit * (8_000 // len(unit))
    started = time.process_time()
    judge(SUITES, {path: f"{text}x{line}x" for path, text in SUITES.items()})
    assert time.process_time() - started < 2
