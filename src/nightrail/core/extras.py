"""Optional dependencies."""


def how_to_install(extra: str) -> str:
    """From a clone: nightrail is not on PyPI, so there its name could fetch a stranger's package."""
    return f'In your clone of nightrail, run `pip install ".[{extra}]"`, or `pipx install --force ".[all]"`.'
