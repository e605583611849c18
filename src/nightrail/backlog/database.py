"""The database of items, exemptions, questions, devices and pushes, for every project of this user."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from nightrail.core.errors import NightrailError
from nightrail.journal.home import make_private, state_home

# The database's version is how many of these it has had. A released one is never edited: add another.
MIGRATIONS = (
    """
    CREATE TABLE projects (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, rounds INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE items (
        seq INTEGER PRIMARY KEY, project INTEGER NOT NULL REFERENCES projects, id TEXT NOT NULL, title TEXT NOT NULL,
        text TEXT NOT NULL, priority INTEGER NOT NULL, state TEXT NOT NULL, file TEXT, key TEXT,
        attempts INTEGER NOT NULL DEFAULT 0, redos INTEGER NOT NULL DEFAULT 0, last_failure TEXT, commit_id TEXT,
        run_id TEXT, slot INTEGER, landing TEXT
    );
    CREATE UNIQUE INDEX items_by_id ON items (project, id) WHERE state != 'dropped';
    CREATE INDEX items_in_order ON items (project, state, priority, seq);
    CREATE TABLE waits (
        item INTEGER NOT NULL REFERENCES items, after INTEGER NOT NULL REFERENCES items, PRIMARY KEY (item, after)
    );
    CREATE TABLE exemptions (
        id INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items, path TEXT NOT NULL, decision TEXT NOT NULL,
        actor TEXT NOT NULL, expires_at TEXT, used_in_round INTEGER, reason TEXT NOT NULL DEFAULT ''
    );
    CREATE INDEX exemptions_by_item ON exemptions (item);
    CREATE TABLE questions (
        id INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items, node TEXT NOT NULL, text TEXT NOT NULL,
        tree TEXT, approved INTEGER, answer TEXT, actor TEXT
    );
    CREATE INDEX questions_by_item ON questions (item);
    CREATE TABLE devices (id TEXT PRIMARY KEY, token_hash TEXT NOT NULL UNIQUE, settings BLOB NOT NULL);
    CREATE TABLE codes (hash TEXT PRIMARY KEY, name TEXT NOT NULL, expires REAL NOT NULL);
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT, device TEXT NOT NULL, message BLOB NOT NULL, urgent INTEGER NOT NULL,
        series TEXT, due REAL, expires REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, error TEXT
    );
    CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)
    """,
)
BUSY_SECONDS = 30


class Connection:
    """Threads may share one."""

    def __init__(self) -> None:
        self.path = make_private(state_home()) / "nightrail.db"
        self._lock = threading.RLock()
        with self._explained():
            self._connection = sqlite3.connect(
                self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        if self._version() != len(MIGRATIONS):
            self._migrate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def query(self, sql: str, *values: object) -> list[Any]:
        values = tuple(value.encode(errors="replace").decode() if isinstance(value, str) else value for value in values)
        with self._lock, self._explained():
            return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self.query("BEGIN IMMEDIATE")
            try:
                yield
                self.query("COMMIT")
            finally:
                self._connection.rollback()

    def _version(self) -> int:
        version: int = self.query("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            raise NightrailError(
                f"{self.path} is of version {version}, and this nightrail reads {len(MIGRATIONS)}. Upgrade it."
            )
        return version

    def _migrate(self) -> None:
        from nightrail.journal.lock import holding

        # SQLite does not wait for a rival when it changes the journal mode.
        with holding(self.path.with_suffix(".lock"), f"{self.path} is being set up. Try again.", BUSY_SECONDS):
            self.query("PRAGMA journal_mode = WAL")
            with self.transaction():
                for migration in MIGRATIONS[self._version() :]:
                    for statement in migration.split(";"):
                        self.query(statement)
                self.query(f"PRAGMA user_version = {len(MIGRATIONS)}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise NightrailError(f"cannot use {self.path}: {error}") from error


class Database(Connection):
    """One project's view of it."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = root
        name = os.fsencode(root)
        if not self.query("SELECT 1 FROM projects WHERE path = ?", name):
            self.query("INSERT OR IGNORE INTO projects (path) VALUES (?)", name)
        self.project: int = self.query("SELECT id FROM projects WHERE path = ?", name)[0][0]
