"""The project's Markdown pages, as a renderer reads them."""

import re
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

PROJECT = Path(__file__).parents[2]
PAGES = ["README.md", "examples/README.md", *sorted(f"docs/{path.name}" for path in PROJECT.glob("docs/*.md"))]


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((PROJECT / page).read_text())


def blocks(page, language):
    return [each.content for each in tokens(page) if each.type == "fence" and each.info == language]


def inline(page, kind):
    return [child for each in tokens(page) for child in each.children or () if child.type == kind]


def links(page):
    html = "".join(each.content for each in tokens(page) if each.type == "html_block")
    return [each.attrs["href"] for each in inline(page, "link_open")] + re.findall(r'src="(.*?)"', html)


def anchors(page):
    """As GitHub names them."""
    titles = (tokens(page)[at + 1].content for at, each in enumerate(tokens(page)) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def rows(page, *headings):
    """The cells of each row of the tables that have these headings."""
    found, table = [], []
    for each in tokens(page):
        if each.type == "table_open":
            table = []
        elif each.type == "tr_open":
            table.append([])
        elif each.type == "inline" and table:
            table[-1].append(each.content)
        elif each.type == "table_close":
            found += table[1:] if tuple(table[0]) == headings else []
            table = []
    return found
