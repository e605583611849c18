"""Backlog files that users already have, read into drafts. One module a format."""

from nightrail.backlog.importers.read import read_drafts

__all__ = ["read_drafts"]
