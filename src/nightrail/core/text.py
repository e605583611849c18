"""The text of a file that a person saved."""

from json import detect_encoding


def decoded(content: bytes, errors: str = "strict") -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes. A BOM is dropped, and every line ends as on Unix."""
    return unix_lines(content.decode(detect_encoding(content), errors))


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
