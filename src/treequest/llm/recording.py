"""Recorded replies: an SQLite file that a later run replays in order. docs/formats.md gives the format."""

import atexit
import hashlib
import json
import os
import sqlite3
import tempfile
import uuid
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

from treequest.common.call import UNKNOWN_RECEIPTS, Call
from treequest.llm.reading import ReplyStyle, read_text
from treequest.llm.reply import Reply

APPLICATION_ID = int.from_bytes(b"TQrr")
FORMAT_VERSION = 2

_FORMAT_1 = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE questions (key TEXT PRIMARY KEY, question TEXT NOT NULL)",
    """CREATE TABLE replies (id INTEGER PRIMARY KEY, key TEXT NOT NULL, text TEXT NOT NULL, flaw TEXT,
        input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, estimated INTEGER NOT NULL)""",
    "CREATE INDEX replies_by_key ON replies (key)",
)
_FORMAT_2 = (
    *(
        f"ALTER TABLE replies ADD COLUMN {column}"
        for column in ("thinking TEXT", "reason TEXT", "cached_tokens INTEGER", "cost REAL", "receipt TEXT")
    ),
    "PRAGMA user_version = 2",
)
_FIELDS = ("text", "flaw", "input_tokens", "output_tokens", "estimated", "thinking", "reason", "cached_tokens")
_COLUMNS = ("key", *_FIELDS, "cost", "receipt")
_INSERT = f"INSERT INTO replies ({', '.join(_COLUMNS)}) VALUES ({', '.join(f':{name}' for name in _COLUMNS)})"

QuestionFields = Mapping[str, Any]

# Threads queue here, which is far quicker than SQLite's sleeping and trying again.
_in_use = Lock()
_waiting: dict[Path, deque[tuple[QuestionFields, list[dict[str, Any]]]]] = {}


def _start_afresh() -> None:
    global _in_use
    _in_use = Lock()  # Another thread may have held it at the fork.
    _waiting.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


class Recording:
    """One chat's view of the file: it replays what was there at the start, each reply once, and appends the rest.

    Within a search, a reply must also be claimed for the trial, so that no other chat gives it again.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with _in_use, _open(self.path) as file:
            if self._version(file) == 0:
                self._upgrade(file)
            self._last_recorded: int = file.execute("SELECT coalesce(max(id), 0) FROM replies").fetchone()[0]
        self._reader = uuid.uuid4().hex
        self._bookmarks = _bookmarks_path()
        self._style = ReplyStyle()

    def replay(
        self, spellings: Sequence[QuestionFields], n: int, call: Call | None
    ) -> list[tuple[Reply, float | None]]:
        """Up to `n` replies to a question, however it was filed, that neither this chat nor this search has had.

        Each comes with its recorded cost in money, if it has one.
        """
        if not self._last_recorded:
            return []
        rows: list[dict[str, Any]] = []
        with _in_use, _open(self._bookmarks) as bookmarks, _open(self.path) as file:
            bookmarks.executescript(
                """PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE;
                CREATE TABLE IF NOT EXISTS reached (reader, key, id, PRIMARY KEY (reader, key)) WITHOUT ROWID;"""
            )
            for key in map(_key, spellings):
                rows += self._take(file, bookmarks, key, n - len(rows), call)
        return [(self._as_reply(row), row.get("cost")) for row in rows]

    def append(self, question: QuestionFields, replies: Sequence[Reply], call: Call | None, *, keep_cost: bool) -> None:
        """Return once the replies are on disk. Those of threads that are waiting share one commit, which is slow."""
        key = _key(question)
        rows: list[dict[str, Any]] = [
            {name: getattr(reply, name) for name in _FIELDS}
            | {"key": key, "cost": reply.cost if keep_cost else None, "receipt": os.urandom(8).hex()}
            for reply in replies
        ]
        if call:  # before any other chat can see them
            for row in rows:
                call.claim(row["receipt"])
        waiting = _waiting.setdefault(self.path, deque())
        waiting.append((question, rows))
        with _in_use:
            if not waiting:
                return
            with _open(self.path) as file:
                self._upgrade(file)
                while waiting:
                    question, rows = waiting.popleft()
                    file.execute(
                        "INSERT OR IGNORE INTO questions VALUES (?, ?)", (_key(question), _canonical(question))
                    )
                    file.executemany(_INSERT, rows)

    def _take(
        self, file: sqlite3.Connection, bookmarks: sqlite3.Connection, key: str, n: int, call: Call | None
    ) -> list[dict[str, Any]]:
        # The run has a bookmark too, or each new chat would try again to claim every reply that is taken.
        readers = [self._reader, *([f"{call.run_id} {self.path}"] if call else [])]
        find = "SELECT coalesce(max(id), 0) FROM reached WHERE reader = ? AND key = ?"
        reached = max(bookmarks.execute(find, (reader, key)).fetchone()[0] for reader in readers)
        taken: list[dict[str, Any]] = []
        later = "SELECT * FROM replies WHERE key = ? AND id > ? AND id <= ? ORDER BY id"
        with closing(file.execute(later, (key, reached, self._last_recorded))) as rows:
            last = None
            while len(taken) < n and (row := rows.fetchone()):
                last = dict(row)
                if call is None or _claim(last, call):
                    taken.append(last)
        if last:
            bookmarks.executemany("REPLACE INTO reached VALUES (?, ?, ?)", [(r, key, last["id"]) for r in readers])
        return taken

    def _as_reply(self, row: Mapping[str, Any]) -> Reply:
        if _is_format_1(row):  # Its text is as the server sent it.
            reply = read_text(row["text"], row["flaw"], style=self._style)
        else:
            reply = Reply(**{name: row[name] for name in _FIELDS})
        tokens = {name: row[name] for name in ("input_tokens", "output_tokens")}
        return replace(reply, **tokens, estimated=bool(row["estimated"]), replayed=True)

    def _version(self, file: sqlite3.Connection) -> int:
        """0 for a new file."""
        application, version, tables = file.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise ValueError(f"{self.path} is not a file of recorded replies. Give the cache a path of its own.")
        if version > FORMAT_VERSION:
            raise ValueError(f"{self.path} has format {version}, from a newer treequest. Upgrade to replay it.")
        return int(version) if tables else 0

    def _upgrade(self, file: sqlite3.Connection) -> None:
        """Begin to write, in the present format."""
        file.execute("BEGIN IMMEDIATE")
        for step in (_FORMAT_1, _FORMAT_2)[self._version(file) :]:
            for statement in step:
                file.execute(statement)


def _is_format_1(row: Mapping[str, Any]) -> bool:
    return row.get("receipt") is None


def _claim(row: Mapping[str, Any], call: Call) -> bool:
    if not _is_format_1(row):
        return call.claim(row["receipt"])
    # A checkpoint of format 1 does not say which replies its trials used, so any of these may be a repeat.
    if call.is_claimed(UNKNOWN_RECEIPTS):
        return False
    return call.claim(hashlib.sha256(f"{row['key']} {row['id']} {row['text']}".encode()).hexdigest()[:16])


@cache
def _bookmarks_path() -> Path:
    """How far each replay has come is kept in a temporary database.

    So copies of a chat in other processes share it, and replaying leaves the recorded replies as they were.
    """
    path, owner = Path(tempfile.gettempdir(), f"treequest-replay-{uuid.uuid4().hex}.sqlite"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            path.unlink(missing_ok=True)

    return path


@contextmanager
def _open(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
            connection.row_factory = sqlite3.Row
            yield connection
    except sqlite3.OperationalError as error:
        raise OSError(f"Cannot use {path} for recorded replies: {error}.") from None
    except sqlite3.DatabaseError as error:
        raise ValueError(f"{path} is damaged or not a file of recorded replies ({error}). Use another.") from None


def _canonical(question: QuestionFields) -> str:
    return json.dumps(question, sort_keys=True, separators=(",", ":"))


def _key(question: QuestionFields) -> str:
    return hashlib.sha256(_canonical(question).encode("ascii")).hexdigest()
