"""What a path's name says: a test, a sample that tests read, or a script that drives them."""

import re

from nightrail.core.source import language_of

_SAMPLES = r"(?:__)?(?:fixtures?|snapshots?|cassettes)(?:__)?|test[-_]?data|test[-_]fixtures"
_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:"
    r"[Tt]ests?|e2e|cypress|step_definitions|(?:unit|integration|functional|acceptance|e2e)[-_]?tests?"
    r"|__(?:tests?|snapshots|image_snapshots|mocks|fixtures)__|test[-_]?data|test[-_]fixtures"
    r"|src/(?:it|test[A-Z]\w{0,40}|[a-z]\w{0,40}Test)"
    rf"|specs?/(?:[^/]++/)?(?:{_SAMPLES})"
    r")/|^fixtures/"
)
# `spec/` also holds prose and API descriptions, so only code counts there.
_SPEC_FOLDER = re.compile(r"(?:^|/)specs?/")
_TEST_FILE = re.compile(
    r"\.(?:test|spec|test-d|cy|e2e|e2e-spec)\.|\.(?:snap|ambr|golden|feature|bats)$"
    r"|^(?:conftest\.py|tests?\.(?:py|rs|[cm]?[jt]s))$"
    r"|^test_.*\.(?:py|rb|sh)$|^test-.*\.[cm]?[jt]s$|_(?:test|spec)\.(?:rb|[cm]?[jt]sx?)$"
    r"|_test\.(?:py|go|sh)$|_tests?\.rs$|(?:^Test[A-Z]\w*|Tests?|TestCase|[a-z]IT)\.(?:java|kt|groovy)$"
)
_JVM_PRODUCT = re.compile(r"(?:^|/)src/main/(?:java|kotlin|groovy)/")
_SAMPLE_FOLDER = re.compile(rf"(?:^|/)(?:{_SAMPLES}|resources)/")

_CHECK_WORD = re.compile(
    r"(?:^|[-_.:])(?:(?:run)?(?:tests?|checks?|specs?)|verify|validate|lint|typecheck|ci|qa|e2e|smoke|gate|presubmit"
    r"|gradlew|mvnw|rspec|rake|rubocop)(?:$|[-_.:])|^manage\.py$|^rails$",
    re.IGNORECASE,
)
_TOOLING_FOLDER = re.compile(r"(?:^|/)(?:scripts?|tools|\.?ci|hack|checks|\.github)/")
_PRODUCT_FOLDER = re.compile(r"(?:^|/)(?:src|lib|app)/")
# bin/ also holds bin/test and bin/rspec, so a name that says "check" outranks these.
_PROGRAM = re.compile(r"(?:^|/)(?:(?:bin|exe|cmd)/|(?:app|main|__main__|cli|server|index)\.\w++$)")


def is_test(path: str) -> bool:
    """Whether the path is a test, or a fixture, snapshot or helper of one."""
    if _TEST_FILE.search(path.rpartition("/")[2]) and not _JVM_PRODUCT.search(path):
        return True
    folders = _JVM_PRODUCT.split(path, maxsplit=1)[0] + "/" if _JVM_PRODUCT.search(path) else path
    return bool(_TEST_FOLDER.search(folders) or (_SPEC_FOLDER.search(folders) and language_of(path)))


def is_sample(path: str) -> bool:
    """Whether a test file is data, which nothing runs or obeys."""
    return bool(_SAMPLE_FOLDER.search(path))


def names_a_check(path: str) -> bool:
    return bool(_CHECK_WORD.search(path.rpartition("/")[2])) and not _PRODUCT_FOLDER.search(path)


def is_product(path: str) -> bool:
    return bool(_PRODUCT_FOLDER.search(path) or _PROGRAM.search(path))


def is_tooling(path: str) -> bool:
    return bool(_TOOLING_FOLDER.search(path)) and not _PRODUCT_FOLDER.search(path)
