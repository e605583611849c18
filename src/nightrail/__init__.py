"""Leave coding agents working overnight, and trust what is there in the morning."""

__version__ = "0.1.0"
