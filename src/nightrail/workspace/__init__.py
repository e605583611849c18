"""Snapshots, worktrees, the sandbox and supervised processes."""
