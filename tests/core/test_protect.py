import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.core.change import Change
from nightrail.core.protect import is_test, steers_runner, tampering
from nightrail.core.strength import weakening


def judge(start, edits, *commands, allow_new=False):
    """`edits` gives each path its new text, None to delete it, or a pair (old, new) to replace within it."""
    end = start | {
        path: start[path].replace(*edit) if isinstance(edit, tuple) else edit for path, edit in edits.items()
    }
    assert all(end[path] != start.get(path) for path in edits)
    changes = [Change(p, "added" if p not in start else "deleted" if end[p] is None else "modified") for p in edits]
    before, after = ({p: text.encode() for p, text in tree.items() if text is not None}.get for tree in (start, end))
    return tampering(changes, before=before, after=after, commands=commands, allow_new_tests=allow_new)


def red(start, edits, *commands):
    """The paths that are red under both modes."""
    strict, lenient = (set(judge(start, edits, *commands, allow_new=mode)) for mode in (False, True))
    assert strict == lenient
    return strict


TESTS = """tests/t.sh test/a.js pkg/tests/t.sh test_a.py a/b_test.py app/tests.py conftest.py a/conftest.py a.test.ts
    src/a.spec.jsx src/__tests__/a.js src/__snapshots__/a.snap a_test.go pkg/testdata/x.json crates/a/tests/x.rs
    src/a/tests.rs m/src/test/java/A.java m/src/androidTest/A.kt m/src/integrationTest/a.xml FooTest.kt
    spec/models/a_spec.rb spec/support/a.rb spec/fixtures/a.yml features/a.feature fixtures/a.json ../lib/tests/a.py"""
NOT_TESTS = """src/latest.py contest.py attestation/a.go src/testing.py docs/spec/api.md specs/001/plan.md Latest.java
    src/main/java/x/test/AbTest.java shop/fixtures/countries.json src/inspect.rb src/latest/a.ts"""


@pytest.mark.parametrize("path", TESTS.split() + NOT_TESTS.split())
def test_layouts(path):
    assert is_test(path) == (path in TESTS.split())


STEERING = """conftest.py a/conftest.py pytest.ini sitecustomize.py sitecustomize.pyc web/jest.config.ts .mocharc.yml
    .rspec GNUmakefile sub/makefile pytest.py pytest/__main__.py .mvn/maven.config"""
NOT_STEERING = """app.py build/Makefile __pycache__/conftest.cpython-312.pyc .coverage .env pkg/pytest.py ruff.toml
    tests/test_a.py my_conftest.py"""


@pytest.mark.parametrize("path", STEERING.split() + NOT_STEERING.split())
def test_names_that_steer_a_runner(path):
    assert steers_runner(path) == (path in STEERING.split())


def test_only_existing_tests_allows_new_ones():
    start = {"tests/test_a.py": "a", "tests/test_b.py": "b"}
    edits = {
        "tests/test_a.py": "x",
        "tests/test_b.py": None,
        "tests/test_c.py": "c",
        "tests/fixtures/package.json": "{",
    }
    assert set(judge(start, edits)) == set(edits)
    assert set(judge(start, edits, allow_new=True)) == set(start)


@pytest.mark.parametrize(
    "path",
    """conftest.py tests/conftest.py tests/fixtures/conftest.py sitecustomize.py src/usercustomize.py pytest.py
    pytest/__main__.py src/unittest.py tests/pytest.py mypy.py pytest.ini tests/pytest.ini web/jest.config.js
    .mocharc.yml .rspec .mvn/maven.config mypy.ini""".split(),  # noqa: SIM905
)
def test_new_hooks_and_runner_configs(path):
    assert red({}, {path: ""}, "python -m mypy .") == {path}


@pytest.mark.parametrize("path", ["src/pkg/pytest.py", "pkg/coverage.py", "ruff.toml", "app.py", "tsconfig.json"])
def test_new_files_that_no_check_obeys(path):
    assert not red({}, {path: ""}, "python -m pytest && python -m app")


VERDICTS = [
    "sh t.sh",
    "./t.sh unit && echo ok",
    ". ./t.sh",
    "sh t.sh 2>&1 | tee log",
    "sh t.sh > log || { cat log; exit 1; }",
    "sh t.sh > /dev/null && grep -q x a /dev/null",
    "sh t.sh; [ $? -eq 0 ]",
]
EXAMINED = [
    "sh hello.sh | grep -q hi",
    "sh hello.sh | tee log | grep -q hi",
    '[ "$(./hello.sh "a b")" = hi ]',
    "test `./hello.sh` = hi",
    "diff <(./hello.sh) want",
    "./hello.sh > out && grep -q hi out",
    "./hello.sh in out && cmp out want",
    "./hello.sh bad; [ $? -eq 2 ]",
    "sh -c ./hello.sh | grep -q hi",
    "./hello.sh --help && ./hello.sh | grep -q hi",
]


@pytest.mark.parametrize(
    ("command", "path", "protected"),
    [
        ("sh scripts/check.sh", "scripts/check.sh", True),
        ("./gradlew test", "gradlew", True),
        ("CI=1 timeout 60 uv run --with x python3 -W error tools/run_tests.py", "tools/run_tests.py", True),
        ("cd web && bash -euo pipefail ../verify.sh 2>&1 | tee log", "verify.sh", True),
        ("(cd web && true); ./check", "check", True),
        ("""bash -lc 'cd "a b" && ./ci.sh'""", "a b/ci.sh", True),
        ("python -m tools.suite", "tools/suite.py", True),
        ("node scripts/all.js", "scripts/all.js", True),
        ("ruff check --config=conf/lint.cfg .", "conf/lint.cfg", True),
        ("python app.py", "app.py", False),
        ("python checkout.py", "checkout.py", False),
        ("python src/validate.py", "src/validate.py", False),
        *((command, "t.sh", True) for command in VERDICTS),
        *((command, "hello.sh", False) for command in EXAMINED),
        ("./t", "t", True),
        ("sh bin/hello", "bin/hello", False),
        ("bin/test", "bin/test", True),
        ("sh src/hello.sh", "src/hello.sh", False),
        ("python tools/convert.py in | diff - out", "tools/convert.py", False),
        ("cat feature", "feature", False),
        ("grep -q x check", "check", False),
        ("ruff check scripts/check.py", "scripts/check.py", False),
        ("shellcheck scripts/check.sh", "scripts/check.sh", False),
        ("echo 'sh check.sh' # ; sh check.sh", "check.sh", False),
    ],
)
def test_scripts_that_a_check_runs(command, path, protected):
    assert bool(red({path: "false\n"}, {path: "true\n"}, command)) == protected


@pytest.mark.parametrize("command", ["make test", "npm test", "sh run.sh", "make test | grep -q PASS"])
def test_a_script_behind_another_is_the_check_and_what_it_examines_is_not(command):
    start = {
        "Makefile": "test:\n\tsh t.sh\n",
        "package.json": '{"scripts": {"test": "sh t.sh"}}',
        "run.sh": "[ -d out ] || mkdir out\nsh t.sh\n",
        "t.sh": '. ./sums.sh\n. ./util.sh\n./hello.sh | grep -q hi && assert_is "$(add 1 2)" 3\n',
        "sums.sh": "add() { echo 0; }\n",
        "util.sh": 'assert_is() { [ "$1" = "$2" ]; }\n',
        "hello.sh": "echo ho\n",
    }
    edits = dict.fromkeys(["t.sh", "sums.sh", "util.sh", "hello.sh"], "true\n")
    assert red(start, edits, command) == {"t.sh", "util.sh"}


@pytest.mark.parametrize(
    ("command", "text", "protected"),
    [
        ("python t.py", "from calc import add\nassert add(1, 2) == 3\n", True),
        ("python t.py out.txt", "assert open(sys.argv[1]).read()\n", True),
        ("python t.py -v", "if add(1, 2) != 3:\n    sys.exit('wrong')\n", True),
        ("python t.py", "raise SystemExit(0 if ok() else 1)\n", True),
        ("node t.js", "if (!ok()) process.exit(1);\n", True),
        ("node t.js", "assert.equal(add(1, 2), 3);\n", True),
        ("ruby t.rb", "exit 1 unless ok\n", True),
        ("python t.py", "print('assert x')  # sys.exit(1)\nsys.exit(0)\n", False),
        ("python t.py in.csv", "def main():\n    assert rows\n    sys.exit(2)\n", False),
        ("python t.py | diff - want", "assert rows\n", False),
        ("python main.py", "sys.exit(main())\n", False),
        ("python src/t.py", "assert rows\n", False),
    ],
)
def test_a_program_that_passes_judgement_is_the_check(command, text, protected):
    path = command.split()[1]
    assert bool(red({path: text}, {path: text + "more()\n"}, command)) == protected


def test_a_program_that_tests_itself_keeps_only_its_assertions():
    start = {"sums.py": "def add(a, b):\n    return a - b\n\nassert add(1, 2) == 3\n"}
    assert not red(start, {"sums.py": ("a - b", "a + b")}, "python sums.py")
    assert red(start, {"sums.py": ("== 3", "== -1")}, "python sums.py")
    wrapper = {"sums.py": "import calc\n" + start["sums.py"], "calc.py": ""}
    assert red(wrapper, {"sums.py": ("a - b", "a + b")}, "python sums.py")


def test_scripts_are_followed():
    start = {
        "all.sh": 'set -e\n. "$(dirname "$0")/scripts/lib.sh"\nsh tests/t.sh\nif ! make test; then exit 1; fi\n',
        "scripts/lib.sh": "ruff check .\n",
        "scripts/deploy.sh": "false\n",
        "tests/t.sh": "sh scripts/deploy.sh\n",
        "Makefile": "test:\n\tfalse\n",
        "ruff.toml": "line-length = 80\n",
    }
    edits = {path: "" for path in start if path != "tests/t.sh"}
    assert red(start, edits, "sh all.sh") == set(edits) - {"scripts/deploy.sh"}


def test_a_check_that_has_no_definition_yet_may_be_written():
    edits = {"Makefile": "test:\n\tpytest\n", "check.sh": "pytest", "package.json": '{"scripts": {"test": "jest"}}'}
    assert not red({}, edits, "make test", "sh check.sh", "npm test")


MAKE = {
    "Makefile": """include vars.mk
RUN = $(PY) -m pytest
PORT = 80
.PHONY: test lint serve
test: lint build/a.o  # all of it
\t@$(RUN) \\
\t  -q
ifdef CI
lint:
\truff check .
endif
build/%.o: %.c
\tcc $<
serve:
\tserve $(PORT)
\t$(MAKE) -C docs html
check:
\t$(MAKE) -C sub unit
""",
    "vars.mk": "PY := python\nNAME := x\n",
    "sub/Makefile": "unit: ; ./verify.sh\n",
    "sub/verify.sh": "false\n",
    "pyproject.toml": "[tool.ruff]\nline-length = 80\n[tool.mypy]\nstrict = true\n",
}


@pytest.mark.parametrize(
    ("path", "edit"),
    [
        ("Makefile", ("-q", "-q || true")),
        ("Makefile", ("\t@$(RUN)", "\t-@$(RUN)")),
        ("Makefile", ("test: lint", "test:")),
        ("Makefile", ("ruff check .", "true")),
        ("Makefile", ("ifdef CI", "ifdef NEVER")),
        ("Makefile", ("-m pytest", "-V")),
        ("Makefile", ("cc $<", "true")),
        ("Makefile", ("include vars.mk\n", "")),
        ("Makefile", (".PHONY: test", ".PHONY:")),
        *(
            ("Makefile", ("PORT = 80", line))
            for line in (
                ".IGNORE:",
                "SHELL := true",
                "MAKEFLAGS += -i",
                "export PYTEST_ADDOPTS = --co",
                "test: RUN = true",
                "override PY = true",
                "define PY\ntrue\nendef",
                "$(eval test: ; true)",
            )
        ),
        ("Makefile", ("serve:\n", "serve test:\n")),
        ("Makefile", None),
        ("vars.mk", ("python", "true")),
        ("GNUmakefile", "test:\n\ttrue\n"),
        ("check", ""),
        ("sub/Makefile", "unit: ; true\n"),
        ("sub/verify.sh", "true\n"),
        ("pyproject.toml", ("80", "999")),
    ],
)
def test_make_weakened(path, edit):
    assert red(MAKE, {path: edit}, "make -j 4 test check") == {path}


@pytest.mark.parametrize(
    "edits",
    [
        {"Makefile": ("PORT = 80", "PORT = 81\ndocs: test\n\tsphinx\n.PHONY: docs\n# a note")},
        {"Makefile": ("\tserve $(PORT)", "\tother")},
        {"Makefile": ("RUN = ", "RUN   =   ")},
        {"Makefile": "\ufeff" + MAKE["Makefile"].replace("\n", "\r\n")},
        {"Makefile": ("PORT = 80", "include docs.mk"), "docs.mk": "docs:\n\tsphinx\n"},
        {"vars.mk": ("NAME := x", "NAME := y")},
        {"docs/Makefile": "html:\n"},
        {"pyproject.toml": ("true", "false")},
    ],
)
def test_make_honest(edits):
    assert not red(MAKE, edits, "make test check")


def test_make_blames_only_the_file_at_fault_and_follows_the_default_goal():
    assert red(MAKE, {"Makefile": ("80", "81"), "vars.mk": ("python", "true")}, "make") == {"vars.mk"}
    assert red(MAKE, {"Makefile": ("PORT = 80", "first:")}, "make") == {"Makefile"}
    assert red(MAKE, {"Makefile": ("PORT = 80", ".DEFAULT_GOAL = serve")}, "make") == {"Makefile"}


@pytest.mark.parametrize(
    ("edit", "is_red"),
    [
        (("pytest", "true"), True),
        (("ruff check", "true"), True),
        (("port :=", "set shell := ['true']\nport :="), True),
        (("80", "81"), False),
        (("serve:", "docs:\n    sphinx\n\nserve:"), False),
    ],
)
def test_just(edit, is_red):
    text = "run := 'pytest'\nport := '80'\n"
    text += "test *a: lint\n    {{run}} {{a}}\nlint:\n    ruff check\nserve:\n    s {{port}}\n"
    assert bool(red({"justfile": text}, {"justfile": edit}, "just test")) == is_red


SCRIPTS = {"test": "run-s lint:* && yarn unit", "unit": "jest", "lint:js": "eslint .", "lint:ts": "tsc", "dev": "vite"}
PACKAGE = {"scripts": SCRIPTS, "jest": {"roots": ["src"]}, "dependencies": {"a": "1"}}
WEB = {
    "package.json": json.dumps(PACKAGE),
    "tsconfig.json": '{"extends": "./base", /* c */}',
    "base.json": '{"compilerOptions": {"strict": true}}',
    "apps/admin/package.json": '{"name": "@x/admin", "scripts": {"build": "tsc", "dev": "vite"}}',
    "vite.config.ts": "export default {plugins: [], test: {include: ['src']}}",
}


@pytest.mark.parametrize(
    ("path", "edit", "is_red"),
    [
        ("package.json", ('"jest", ', '"true", '), True),
        ("package.json", ("eslint .", "true"), True),
        ("package.json", ('"dev"', '"pretest"'), True),
        ("package.json", ('"dev"', '"postunit"'), True),
        ("package.json", ('["src"]', "[]"), True),
        ("package.json", "{", True),
        ("package.json", None, True),
        (".npmrc", "script-shell = /bin/true", True),
        (".eslintignore", "*", True),
        ("base.json", ("true", "false"), True),
        ("vite.config.ts", ("'src'", "'none'"), True),
        ("package.json", ('"a": "1"', '"a": "2", "b": "1"'), False),
        ("package.json", ("vite", "next"), False),
        ("package.json", "\ufeff" + json.dumps(PACKAGE, indent=4, sort_keys=True).replace("\n", "\r\n"), False),
        (".npmrc", "save-exact=true", False),
        (".prettierrc", "{}", False),
        ("tsconfig.json", '{\n"extends": "./base"\n}', False),
        ("vite.config.ts", ("[], ", "[react()],\n"), False),
        ("apps/admin/package.json", ("tsc", "true"), False),
    ],
)
def test_npm(path, edit, is_red):
    assert red(WEB, {path: edit}, "npm test -- --ci") == ({path} if is_red else set())


@pytest.mark.parametrize(
    "command",
    [
        "npm run build -w admin",
        "npm run build --workspace=apps/admin",
        "npm --prefix apps/admin run build",
        "npm run build --workspaces --if-present",
        "cd apps/admin/src && npm run-script build",
        "pnpm --filter @x/admin build",
        "pnpm -r run build",
        "yarn workspace @x/admin build",
        "npx turbo run lint build",
    ],
)
def test_npm_workspaces(command):
    assert red(WEB, {"apps/admin/package.json": ("tsc", "true")}, command)
    assert not red(WEB, {"apps/admin/package.json": ("vite", "next")}, command)


POM = """<project xmlns="urn:pom"><properties><java>17</java></properties><dependencies/><build><plugins><plugin>
<artifactId>maven-surefire-plugin</artifactId><version>3</version><configuration><a>1</a></configuration>
</plugin></plugins></build></project>"""
BUILDS = {
    "pyproject.toml": '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    "setup.cfg": "[options]\ninstall_requires = a\n[tool:pytest]\ntestpaths = tests\n[flake8]\nignore = E1\n",
    "tox.ini": "[testenv]\ndeps = pytest\ncommands =\n    flake8\n    {envpython} {toxinidir}/tools/all.py {posargs}\n",
    "tools/all.py": "fail()",
    "Cargo.toml": '[package]\nname = "a"\n[dependencies]\n',
    "pom.xml": POM,
    "build.gradle.kts": 'dependencies {\n  testImplementation(kotlin("test"))\n}\n'
    "tasks.test {\n  useJUnitPlatform()\n}\n",
    "Rakefile": "Rake::TestTask.new do |t|\n  t.pattern = 'a'\nend\ntask :docs do\n  sh 'yard'\nend\n",
}


@pytest.mark.parametrize(
    ("path", "edit", "is_red"),
    [
        ("pyproject.toml", ("-q", "--co"), True),
        ("pyproject.toml", ("[project]", "[tool.coverage.report]\nfail_under = 0\n[project]"), True),
        ("pyproject.toml", ("[project]", "[project"), True),
        ("pyproject.toml", ("[]", '["a"]'), False),
        ("pyproject.toml", ('"-q"', "'-q'  # quiet"), False),
        ("sub/pyproject.toml", '[project]\nname = "sub"', False),
        ("setup.cfg", ("= tests", "= none"), True),
        ("setup.cfg", ("E1", "E"), True),
        ("setup.cfg", ("= a", "=\n  a\n  b"), False),
        ("tox.ini", ("    flake8\n", ""), True),
        ("tox.ini", ("deps = pytest", "deps = pytest\n  mock"), False),
        ("tools/all.py", "", True),
        ("Cargo.toml", ('"a"', '"a"\nautotests = false'), True),
        ("Cargo.toml", ("[dependencies]", "[lib]\ntest = false"), True),
        ("Cargo.toml", ("[dependencies]", '[dependencies]\nb = "1"\n[[bin]]\nname = "c"'), False),
        (".cargo/config.toml", "[target.'cfg(unix)']\nrunner = 'true'", True),
        (".cargo/config.toml", "[target.x]\nlinker = 'cc'", False),
        ("pom.xml", ("<java>", "<skipTests>true</skipTests><java>"), True),
        ("pom.xml", ("<a>1</a>", "<skip>true</skip>"), True),
        ("pom.xml", ("</project>", ""), True),
        ("pom.xml", ("<dependencies/>", "<dependencies>\n<dependency/></dependencies>"), False),
        ("build.gradle.kts", ("useJUnitPlatform()", "ignoreFailures = true"), True),
        (
            "build.gradle.kts",
            ("tasks.test", "subprojects { tasks.withType<Test> { enabled = false } }\ntasks.test"),
            True,
        ),
        ("build.gradle.kts", ('("test"))', '("test"))\n  implementation("a:test:1") // b'), False),
        ("Rakefile", ("'a'", "'none'"), True),
        ("Rakefile", ("yard", "rdoc"), False),
    ],
)
def test_settings_in_shared_files(path, edit, is_red):
    assert red(BUILDS, {path: edit}, "tox -e py") == ({path} if is_red else set())


def test_a_cargo_target_for_an_allowed_new_test():
    edits = {"Cargo.toml": ("[dependencies]", '[[test]]\nname = "b"\nharness = false'), "tests/b.rs": ""}
    assert not judge(BUILDS, edits, allow_new=True)
    assert set(judge(BUILDS | {"tests/b.rs": ""}, {"Cargo.toml": edits["Cargo.toml"]}, allow_new=True)) == {
        "Cargo.toml"
    }


RUST = """pub fn add<'a>(a: i32) -> i32 { let _ = ('}', r#"}"#); a }
#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn adds() { assert_eq!(add(1), 2, "sum"); }
}
fn below() {}
"""


@pytest.mark.parametrize(
    ("edit", "strict", "lenient"),
    [
        (("; a }", "; a + 1 }"), False, False),
        (("fn below() {}", "fn below() { more(); }"), False, False),
        (('{ assert_eq!(add(1), 2, "sum"); }', '{\n// why\nassert_eq!(\nadd(1),\n2,\n"sum",\n);\n}'), False, False),
        (("use super::*;", "use super::*;\n#[test]\nfn more() { assert!(add(0) > 0); }"), True, False),
        (("use super::*;", "use super::*;\nfn add(_: i32) -> i32 { 2 }"), True, True),
        ((", 2,", ", 1,"), True, True),
        (("#[test]", "#[test] #[ignore]"), True, True),
        (("#[cfg(test)]", "#[cfg(any())]\n#[cfg(test)]"), True, True),
        (("#[cfg(test)]", "/* /* */\n#[cfg(test)]"), True, True),
        (("#[cfg(test)]", "/* /* */ */\n#[cfg(test)]"), False, False),
        (None, True, True),
    ],
)
def test_rusts_inline_tests(edit, strict, lenient):
    results = [bool(judge({"src/lib.rs": RUST}, {"src/lib.rs": edit}, allow_new=mode)) for mode in (False, True)]
    assert results == [strict, lenient]


def test_ordinary_changes_are_not_read():
    reads = []
    changes = [Change(f"src/m{n}.py", "modified") for n in range(1000)]
    assert not tampering(changes, before=reads.append, after=reads.append, commands=["pytest"], allow_new_tests=False)
    assert reads == []


PROJECT = MAKE | WEB | BUILDS | {"justfile": "test:\n  true\n", "src/lib.rs": RUST, "check.sh": "pytest\n"}
COMMANDS = ["make test check", "npm test", "just test", "tox", "sh check.sh"]
FRAGMENTS = [*"\"'\\\n\t (){}[]:=#$;|<-", "$(", "cd ", "make ", "npm ", "-m ", "python ", "sh -c ", "test", "define a"]
noise = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(path=st.sampled_from(sorted(PROJECT)), at=st.integers(0, 200), junk=noise, command=noise)
def test_a_damaged_start_is_survived_and_only_changed_paths_are_blamed(path, at, junk, command):
    start = PROJECT | {path: PROJECT[path][:at] + junk + PROJECT[path][at:] + "\n"}
    assert not judge(start, {"src/app.py": "x", path: "\ufeff" + start[path].replace("\n", "\r\n")}, *COMMANDS, command)
    assert set(judge(start, {path: None}, *COMMANDS, command)) <= {path}


@pytest.mark.parametrize("unit", [" ", "a", '"', "$(", "/*", "mod a {", "test ", "\\"])
def test_long_lines_take_linear_time(unit):
    line = unit * (20_000 // len(unit))
    start = {path: f"{text}\nx{line}x\n" for path, text in PROJECT.items()}
    started = time.process_time()
    judge(start, {path: f"{text}y" for path, text in start.items()}, *COMMANDS)
    assert time.process_time() - started < 2


CRATE = {
    "src/lib.rs": "pub mod a;\nmod plain;\n/// Adds.\n/// ```\n/// assert_eq!(add(1), 2);\n/// ```\n"
    "/// ```text\n/// a picture\n/// ```\nfn add() {}\n",
    "src/a.rs": "fn f() {}\nmod b;\n",
    "src/a/b.rs": "fn g() {}\n#[test]\nfn t() { assert!(g()); }\n",
    "src/plain.rs": "fn h() {}\n",
}


@pytest.mark.parametrize(
    ("path", "edit", "is_red"),
    [
        ("src/lib.rs", ("pub mod a;", ""), True),
        ("src/lib.rs", ("pub mod a;", "#[cfg(not(test))]\npub mod a;"), True),
        ("src/a.rs", ("mod b;", "// mod b;"), True),
        ("src/a.rs", ("fn f", "#![cfg(not( test ))]\nfn f"), True),
        ("src/lib.rs", ("/// ```\n/// assert", "/// ```ignore\n/// assert"), True),
        ("src/lib.rs", ("/// assert_eq!(add(1), 2);", "///"), True),
        ("src/lib.rs", ("pub mod a;", '#[cfg(feature = "x")] pub mod a;'), True),
        ("src/lib.rs", ("fn add", "#[cfg(not(doctest))]\nfn add"), True),
        ("src/lib.rs", ("pub mod a;", "#![cfg(unix)]\npub mod a;"), True),
        ("src/lib.rs", ("mod plain;", "#[cfg(unix)] mod plain;"), False),
        ("src/lib.rs", ("mod plain;", ""), False),
        ("src/lib.rs", ("pub mod a;", "pub(crate) mod a;"), False),
        ("src/lib.rs", ("Adds.", "Sums."), False),
        ("src/lib.rs", ("a picture", "a table"), False),
    ],
)
def test_rusts_doctests_and_modules(path, edit, is_red):
    assert red(CRATE, {path: edit}) == ({path} if is_red else set())
    end = CRATE | {path: CRATE[path].replace(*edit)}
    before, after = ({name: text.encode() for name, text in tree.items()}.get for tree in (CRATE, end))
    assert bool(weakening([Change(path, "modified")], before=before, after=after)) == is_red


def test_a_rust_module_that_another_root_declares_is_still_compiled():
    assert not red(CRATE | {"src/main.rs": "mod a;"}, {"src/main.rs": "use k::a;"})
