"""Recorded replies: an SQLite file that a later run replays in order. docs/language-models.md gives the format."""

import atexit
import hashlib
import json
import os
import sqlite3
import tempfile
import uuid
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

from treequest.llm.reply import Reply

APPLICATION_ID = int.from_bytes(b"TQrr")
FORMAT_VERSION = 1

_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE questions (key TEXT PRIMARY KEY, question TEXT NOT NULL)",
    """CREATE TABLE replies (id INTEGER PRIMARY KEY, key TEXT NOT NULL, text TEXT NOT NULL, flaw TEXT,
        input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, estimated INTEGER NOT NULL)""",
    "CREATE INDEX replies_by_key ON replies (key)",
)

# Threads queue here, which is far quicker than SQLite's sleeping and trying again.
_in_use = Lock()
_waiting: dict[tuple[int, Path], deque[tuple[Mapping[str, Any], Sequence[Reply]]]] = {}


class Recording:
    """One run's view of the file: it replays what was there at the start, each reply once, and appends the rest.

    How far the replay has come is kept in a temporary database, so that copies of this object in other
    processes share it, and so that replaying leaves the file as it was.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._open(self.path) as file:
            if self._is_new(file):
                file.execute("BEGIN IMMEDIATE")
                if self._is_new(file):  # Another process may have got there first.
                    for statement in _SCHEMA:
                        file.execute(statement)
            self._last_recorded: int = file.execute("SELECT coalesce(max(id), 0) FROM replies").fetchone()[0]
        self._run = uuid.uuid4().hex
        if self._last_recorded:
            atexit.register(self._progress_path().unlink, missing_ok=True)

    def replay(self, question: Mapping[str, Any], n: int) -> list[Reply]:
        """Up to `n` recorded replies to the question that this run has not had yet."""
        if not self._last_recorded:
            return []
        key = _key(question)
        with self._progress() as progress:
            with closing(self._unused(progress, key)) as unused:
                rows = list(islice(unused, n))
            if rows:
                progress.execute("REPLACE INTO reached VALUES (?, ?)", (key, rows[-1][0]))
        return [
            Reply(text, flaw, asked, said, bool(guess), replayed=True) for _, text, flaw, asked, said, guess in rows
        ]

    def skip(self, question: Mapping[str, Any], texts: Iterable[str]) -> None:
        """Leave out of the replay one recorded reply for each of these texts."""
        if not self._last_recorded:
            return
        left = Counter(texts)
        with self._progress() as progress:
            for reply_id, text, *_ in self._unused(progress, _key(question)):
                if left[text]:
                    left[text] -= 1
                    progress.execute("INSERT INTO skipped VALUES (?)", (reply_id,))

    def append(self, question: Mapping[str, Any], replies: Sequence[Reply]) -> None:
        """Return once the replies are on disk. Those of threads that are waiting share one commit, which is slow."""
        waiting = _waiting.setdefault((os.getpid(), self.path), deque())
        waiting.append((question, replies))
        with _in_use:
            if not waiting:
                return
            with self._open(self.path) as file:
                while waiting:
                    question, replies = waiting.popleft()
                    key = _key(question)
                    rows = [(key, r.text, r.flaw, r.input_tokens, r.output_tokens, r.estimated) for r in replies]
                    file.execute("INSERT OR IGNORE INTO questions VALUES (?, ?)", (key, _canonical(question)))
                    file.executemany("INSERT INTO replies VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)

    def _unused(self, progress: sqlite3.Connection, key: str) -> Generator[tuple[Any, ...], None, None]:
        (reached,) = progress.execute("SELECT coalesce(max(id), 0) FROM reached WHERE key = ?", (key,)).fetchone()
        with self._open(self.path) as file:
            for row in file.execute(
                """SELECT id, text, flaw, input_tokens, output_tokens, estimated FROM replies
                WHERE key = ? AND id > ? AND id <= ? ORDER BY id""",
                (key, reached, self._last_recorded),
            ):
                if not progress.execute("SELECT 1 FROM skipped WHERE id = ?", row[:1]).fetchone():
                    yield row

    def _is_new(self, file: sqlite3.Connection) -> bool:
        application, version, tables = file.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise ValueError(f"{self.path} is not a file of recorded replies. Give the cache a path of its own.")
        if version > FORMAT_VERSION:
            raise ValueError(f"{self.path} has format {version}, from a newer treequest. Upgrade to replay it.")
        return not tables

    def _progress_path(self) -> Path:
        return Path(tempfile.gettempdir(), f"treequest-replay-{self._run}.sqlite")

    @contextmanager
    def _progress(self) -> Iterator[sqlite3.Connection]:
        with _in_use, self._open(self._progress_path()) as progress:
            progress.executescript(
                """PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE;
                CREATE TABLE IF NOT EXISTS reached (key TEXT PRIMARY KEY, id INTEGER);
                CREATE TABLE IF NOT EXISTS skipped (id INTEGER PRIMARY KEY);"""
            )
            yield progress

    @staticmethod
    @contextmanager
    def _open(path: Path) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
                yield connection
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot use {path} for recorded replies: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{path} is damaged or not a file of recorded replies ({error}). Use another.") from None


def _canonical(question: Mapping[str, Any]) -> str:
    return json.dumps(question, sort_keys=True, separators=(",", ":"))


def _key(question: Mapping[str, Any]) -> str:
    return hashlib.sha256(_canonical(question).encode("ascii")).hexdigest()
