"""The part of a test file that runs and whose failure is reported. Blocks are told by their indentation."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from nightrail.core.frameworks import Framework

LONGEST_STATEMENT = 400
_DEEPEST = 50

_TRUE = r"(?:[Tt]rue|1|not False|!false)"
_FALSE = r"(?:[Ff]alse|0|None|nil|null|not True|!true)"
_CONDITION = r"(?:\( ?{0} ?\) ?[:{{]?|{0}(?: ?[:{{]| then\b|$)) ?"
_ALWAYS = re.compile(rf"if ?{_CONDITION.format(_TRUE)}")
_NEVER = re.compile(rf"(?:if|while) ?{_CONDITION.format(_FALSE)}")
_ELSE = re.compile(r"(?:\} ?)?(?:else|elif|elsif)\b")
_EXIT = re.compile(
    r"(?:return\b(?! ?[:=])|(?:next|continue|break|exit!?(?: \d++)?)(?= ?(?:;|\}|$|if\b))|raise SystemExit\b"
    r"|(?:(?:sys|os|pytest|process|System|runtime)\.|(?:std::)?process::)?(?:_?exit|Exit|Goexit|quit)\()"
)
# Ruby's `return if slow`, as opposed to `return a if b else c` and Rust's `return if a {`.
_MODIFIER = re.compile(rf" (?:if(?! {_TRUE}$)|unless(?! {_FALSE}$)) (?!.*(?:\belse\b|\{{$))")
_CLAUSE = re.compile(r"(?:\} ?)?(?:else|except|catch|finally|rescue|ensure)\b")
_CONTINUES = re.compile(r"[)\]{}]|end\b")
_ENTRY = re.compile(r"(?:async )?function\b|case\b|default ?:")  # hoisted, or jumped to
_FINALLY = re.compile(r"(?:\} ?)?(?:finally|ensure)\b")
_PASSES_ON = re.compile(
    r"\b(?:raise|throw|fail\w*+|exit|exitCode)\b|\b(?:done|reject|append|push|add)\(\w"
    r"|(?:=|<<) (?:e|ex|exc|err|error)\b"
)
_LOOP = re.compile(r"for\b|while\b|loop\b")
_RETURNS_AT_ONCE = re.compile(r"\{ ?(return\b[^{}()]*+)$")  # as in `it("a", () => { return;`
_INLINE_CATCH = re.compile(r"(?<=\S) ?(?=\} ?catch\b)")


class Block(Struct):
    """A line, and those that are indented under it."""

    text: str
    indent: int
    defines: str | None = None
    is_test: bool = False
    decorated: bool = False
    continues: bool = False  # it closes a bracket of the line above its siblings, as `}, () => {` does
    body: "list[Block]" = []

    @property
    def head(self) -> str:
        return self.text[:LONGEST_STATEMENT]


def outline(source: str, framework: Framework, *, collected: bool) -> list[Block]:
    """Takes the output of `code`. `collected` says whether the runner would pick up a file of this name."""
    definition, test, marker = map(re.compile, (framework.definition, framework.test, framework.marker))
    stack = [Block("", -1)]
    marked = decorated = False
    for block in _lines(source):
        marked = marked or bool(marker.search(block.head))
        decorated = decorated or block.text.startswith("@")
        if match := definition.match(block.head):
            block.defines, block.decorated = match["name"].strip("`").split()[0], decorated
            block.is_test = (marked or bool(test.search(block.head))) and (collected or block.indent > 0)
            marked = decorated = False
        closes = bool(_CONTINUES.match(block.text)) and not _CLAUSE.match(block.text)
        while stack[-1].indent > block.indent or (stack[-1].indent == block.indent and not closes):
            stack.pop()
        block.continues = stack[-1].indent == block.indent
        stack[-1].body.append(block)
        if not block.continues and len(stack) < _DEEPEST:
            stack.append(block)
    return stack[0].body


def _lines(source: str) -> Iterator[Block]:
    for line in map(str.rstrip, source.split("\n")):
        if not (text := line.lstrip()):
            continue
        indent = len(line) - len(text)
        if len(text) > LONGEST_STATEMENT:
            yield Block(text, indent)
        elif early := _RETURNS_AT_ONCE.search(text):
            yield from (Block(text[: early.start(1)], indent), Block(early[1], indent + 1))
        else:
            yield from (Block(part, indent) for part in _INLINE_CATCH.split(text, maxsplit=1))


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        yield from walk(block.body)


def without(blocks: Sequence[Block], is_unwanted: Callable[[list[Block]], bool]) -> list[Block]:
    """The outline less some blocks. Each is judged, and goes, with the annotations before it."""
    kept: list[Block] = []
    unit: list[Block] = []
    for block in blocks:
        unit.append(block)
        if block.defines or not block.text.startswith("@"):
            kept += [] if is_unwanted(unit) else [*unit[:-1], replace(block, body=without(block.body, is_unwanted))]
            unit = []
    return kept + unit


def live_code(blocks: Sequence[Block], framework: Framework, is_called: Callable[[str], bool]) -> str:
    lines: list[str] = []

    def visit(siblings: Sequence[Block], parent: Block | None) -> None:
        shadowed = _shadowed(siblings, framework) if not parent or parent.text.startswith("class ") else set()
        left = False
        for at, block in enumerate(siblings):
            left = left and not block.continues
            if (
                (left and not _ENTRY.match(block.text))
                or at in shadowed
                or (block.defines and not block.is_test and not is_called(block.defines))
                or _NEVER.match(block.head)
                or (at and _ELSE.match(block.text) and _ALWAYS.match(siblings[at - 1].head))
                or _swallowed(siblings, at, parent, framework)
            ):
                continue
            leaves = _leaves(block)
            left = leaves or (left and "function" in block.head)
            # What a `return` returns still runs.
            lines.append(block.text.partition(";")[0] if leaves and "{" not in block.text else block.text)
            if not (_EXIT.match(block.text) and block.text.endswith(";")):
                visit(block.body, block)

    visit(blocks, None)
    return "\n".join(lines)


def _leaves(block: Block) -> bool:
    """Whether the statements after this one are never reached."""
    always = _ALWAYS.match(block.head)
    statement = block.head[always.end() :] if always else block.head
    if _EXIT.match(statement):
        return not _MODIFIER.search(statement)
    return bool(always) and any(map(_leaves, block.body))


def _shadowed(siblings: Sequence[Block], framework: Framework) -> set[int]:
    """The positions of the definitions whose name is later given to something else."""
    binding = re.compile(framework.binding)
    shadowed, defined = set(), dict[str, int]()
    for at, block in enumerate(siblings):
        if not (match := binding.match(block.head)):
            continue
        name = match["name"]
        wraps_it = not block.defines and name in re.findall(r"\w+", text_of([block])[match.end() :])
        if name in defined and not wraps_it:
            shadowed.add(defined.pop(name))
        # A decorator can keep a function alive without its name, as those of properties and steps do.
        if block.defines and (not block.decorated or re.search(framework.test, block.head)):
            defined[name] = at
    return shadowed


def _swallowed(siblings: Sequence[Block], at: int, parent: Block | None, framework: Framework) -> bool:
    """Whether a failed assertion in this block is caught and dropped."""
    block = siblings[at]
    if re.match(framework.suppressor, block.head):
        return True
    if _CLAUSE.match(block.text):
        return False
    for following in range(at + 1, len(siblings)):
        if not _CLAUSE.match((clause := siblings[following]).text):
            break
        if _FINALLY.match(clause.text) and any(map(_leaves, clause.body)):
            return True
        if re.match(framework.handler, clause.head):
            retries = parent and _LOOP.match(parent.text) and any(map(_leaves, block.body))
            reports = re.search(f"{_PASSES_ON.pattern}|{framework.assertion}|{framework.failure}", text_of([clause]))
            return not (retries or reports)
    return False


def text_of(blocks: Sequence[Block]) -> str:
    return "\n".join(block.text for block in walk(blocks))
