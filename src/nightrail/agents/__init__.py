"""Adapters: each builds one tool's command and reads its stream."""
