"""How the parts of an entry are laid out as an item's text."""


def item_text(title: str, *paragraphs: str) -> str:
    return "\n\n".join(filter(None, (" ".join(title.split()), *paragraphs)))


def section(label: str, body: str) -> str:
    return f"{label}:\n{body}" if body else ""
