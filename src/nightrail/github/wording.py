"""A pull request's description. What users and agents wrote goes in code blocks, where GitHub acts on none of it."""

from collections.abc import Sequence

from nightrail.core.digest import clip

START, END = "<!-- nightrail -->", "<!-- /nightrail -->"
MOST_CHARS = 50_000  # GitHub takes 65,536, and people may add to it


def description(lead: str, quotations: Sequence[str]) -> str:
    """`lead` is Markdown of our own."""
    lines = "\n\n".join(each.strip() for each in quotations).splitlines()
    block = "\n".join(f"    {line}".rstrip() for line in clip("\n".join(lines), MOST_CHARS).splitlines())
    if len(block) > MOST_CHARS:
        block = block[:MOST_CHARS].rpartition("\n")[0]
    return f"{START}\n\n{lead}\n\n{block}\n\n{END}"


def renewed(old: str, new: str) -> str:
    """Keeps what people have written around our part. With that part gone, the description is wholly theirs."""
    before, started, rest = old.partition(START)
    _, ended, after = rest.rpartition(END)
    return before + new + after if started and ended else old
