"""How tests, assertions and skips are written in each language. The patterns see code without comments or strings."""

from msgspec import Struct

from nightrail.core.protect.rust import TEST_ATTRIBUTE
from nightrail.core.source import Language

_NOTHING = r"\A(?!)"
_PYTHON_FAILURE = r"\b(?:AssertionError|(?:Base)?Exception)\b"


class Framework(Struct, frozen=True, kw_only=True):
    assertion: str  # ends where the claim begins
    skip: str
    failure: str = _NOTHING  # an assertion that makes no claim of its own
    exclusion: str = _NOTHING  # a skip in a comment
    collected: str = ""  # the names of files that the runner picks up
    definition: str = r"(?P<name>(?!))"  # a line that opens a function or class
    test: str = _NOTHING  # such a line, when the runner calls it for its name
    marker: str = _NOTHING  # an annotation that makes the runner call the next definition
    case: str = ""  # what tells a file of tests from one of helpers
    binding: str = r"(?P<name>(?!))"  # a line that takes a name from any earlier definition
    handler: str = _NOTHING  # a clause that catches a failed assertion
    suppressor: str = _NOTHING  # a line that opens a block whose failures are dropped


FRAMEWORKS: dict[Language, Framework] = {
    "python": Framework(
        assertion=r"(?<![\w.])assert\b|(?<!def )\bassert\w++(?=\()",
        failure=r"\b(?:(?:pytest|self)\.fail|raises|warns)\(|\braise AssertionError\b",
        skip=r"\bmark\.(?:skip|skipif|xfail)\b|\b(?:pytest|unittest)\.(?:skip\w*|xfail|importorskip|expectedFailure)\b"
        r"|@(?:skip\w*|xfail|expectedFailure)\b|^[ \t]*+(?:skip|xfail)\(|\.skipTest\(|\braise [\w.]{0,20}SkipTest\b"
        r"|\b__test__ ?= ?False|\bcollect_ignore",
        collected=r"^test|_test\.py$|^conftest\.py$",
        definition=r"(?:async def|def|class) (?P<name>\w+)",
        test=r"def (?:test|set_?[uU]p|tear_?[dD]own|async(?:Set|Tear)|pytest_|__)|class (?:Test|\w++\(.*Test)",
        marker=r"^@(?:[\w.]{0,30}fixture|given|when|then|step|rule|invariant)\b",
        case=r"\bdef test",
        binding=r"(?:(?:async def|def|class|del) |(?=\w++ ?=[^=]))(?P<name>\w+)",
        handler=rf"except(?: ?:|\b[^:]*?{_PYTHON_FAILURE})",
        suppressor=rf"with [\w.]{{0,20}}suppress\([^)]*?{_PYTHON_FAILURE}",
    ),
    "javascript": Framework(
        assertion=r"(?<!function )\b(?:expect(?:\.soft|\.poll|TypeOf)?|assert\w*+(?:\.\w++){0,2})(?=[(<])"
        r"|\bt\.(?:is|not|true|false|truthy|falsy|ok|notOk|like|regex|snapshot|same|equal|deepEqual|throws\w*)(?=\()",
        failure=r"\.should[.(]",
        skip=r"\b(?:it|test|describe|suite|context|specify|this|t|ctx)(?:\.\w++){0,2}?"
        r"\.(?:skip|only|todo|failing|fails|fixme|skipIf|runIf)\b"
        r"|^[ \t]*+(?:x(?:it|test|describe|context|specify)|fit|fdescribe)(?:\.each)?\([\"\[]|^[ \t]*+pending\("
        r"""|\b(?:it|test|describe)\("\d++",\s*+\{\s*+(?:skip|todo|only): ?(?!false| )"""
        r"""|^[ \t]*+\w++\.(?:skip|only|todo)\("\d++", ?(?:async|function|\()""",
        case=r"\b(?:it|test)[.(]",
        handler=r"(?:\} ?)?catch\b",
    ),
    "go": Framework(
        assertion=r"\b(?:assert|require)\.(?!New\()\w++(?=\()|\b(?:Expect|Eventually)(?=\()",
        failure=r"\b(?:t|b|f|tb)\.(?:Errorf?|Fatalf?|Fail|FailNow)\(",
        skip=r"\b(?:t|b|f|tb|s|T\(\))\.Skip(?:f|Now)?\(|\b[XPF](?:It|Describe|Context)\("
        r'|\.SkipNow\(|^[ \t]*+\w++\.Skipf?\("',
        exclusion=r"(?m)^//(?:go:build| \+build) (?:ignore|never|skip|false)\b",
        collected=r"^[^_.].*_test\.go$",
        definition=r"func (?:\([^)]*+\) )?(?P<name>\w+)",
        test=r"^func (?:\([^)]*+\) )?(?:Test|Fuzz|Benchmark|Example|Setup|TearDown)(?![a-z])",
        case=r"\bfunc Test",
    ),
    "rust": Framework(
        assertion=r"\b(?:debug_|prop_)?assert\w*+!",
        failure=r"\bpanic!|#\[should_panic",
        skip=r"#\[(?:ignore\b|cfg_attr\([^\]]{0,200}\bignore\b|cfg\((?:any\(\)|false|FALSE)\))",
        definition=r"(?:#\[[^\]]*+\] ?)*+(?:pub\S* )?(?:async )?fn (?P<name>\w+)",
        marker=TEST_ATTRIBUTE,
        suppressor=r"let _ = [\w:]{0,20}catch_unwind\(",
    ),
    "java": Framework(
        assertion=r"(?<!void )(?<!fun )\bassert\w*+(?=[ (<])",
        failure=r"\b(?:fail|verify\w*+|andExpect)[({]|\bshould[A-Z]\w*+[ <](?![({])|\.should[A-Z]\w*+\(",
        skip=r"@(?:[a-z.]{0,40})(?:Disabled|Ignore|Enabled(?:If|On|For|In))\w*+|\bassume(?:True|False|That|NotNull)\("
        r"|@Test ?\([^)]{0,200}enabled ?= ?false|^[ \t]*+x(?:it|test|describe|context|should)\(",
        definition=r"(?:(?:@[\w.]++|public|private|protected|internal|static|final|suspend) )*+"
        r"(?:void|fun|class) (?P<name>`[^`\s][^`]*+`|\w+)",
        test=r"\bvoid (?:test|setUp|tearDown)|\bclass (?:Test|\w*(?:Tests?|TestCase|IT|Spec|Should)\b)",
        marker=r"@[\w.]{0,60}?(?:Test(?:Factory|Template)?|Nested|Override|Property|Then|(?:Before|After)\w*+)\b",
        case=r"Test\b",
        handler=r"(?:\} ?)?catch ?\([^)]*?\b(?:Throwable|Error|Assertion\w*+)\b",
    ),
    "ruby": Framework(
        assertion=r"(?<!def )\b(?:assert\w*+|refute\w*+|expect(?= ?[({]))",
        failure=r"\b(?:is_expected|flunk|should(?:_not)?)\b|\.(?:must|wont)_\w",
        skip=r"(?:^[ \t]*+|\bRSpec\.)(?:skip|pending|x(?:it|describe|context|specify|example|scenario)"
        r'|fit|fdescribe|fcontext)\b(?! ?[=.])|", ?(?::(?:skip|pending|focus)\b|(?:skip|pending|focus): ?(?:true|"))',
        collected=r"^test_|_(?:test|spec)\.rb$",
        definition=r"def (?P<name>\w+)",
        test=r"^def (?:test_|setup|teardown|self\.)",
        case=r"\bdef test_|\b(?:it|test|specify|scenario)[ (]",
        binding=r"def (?P<name>[\w.]++[?!=]?)",
        handler=r"rescue\b.*?\b(?:Exception|Assertion|ExpectationNotMetError)\b",
    ),
}
