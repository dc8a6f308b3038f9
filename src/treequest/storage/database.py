"""The SQLite file: its tables, and opening it only if it is ours and whole."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from treequest.storage import format_1, locks, stamps
from treequest.storage.errors import CheckpointError

APPLICATION_ID = int.from_bytes(b"TrQs")
FORMAT_VERSION = 3

# The columns after `id`. The tables that salvage needs most come first, where truncation is least likely to reach.
TABLES = {
    "problems": "name TEXT NOT NULL UNIQUE, header TEXT NOT NULL, root_state BLOB NOT NULL",
    "progress": "stamp TEXT NOT NULL, asked INTEGER NOT NULL, entries INTEGER NOT NULL, plan TEXT NOT NULL",
    "runs": "started REAL NOT NULL, ended REAL, stop_reason TEXT, error TEXT, limits TEXT NOT NULL",
    "running": "problem INTEGER NOT NULL, fields TEXT NOT NULL, payload BLOB",
    "log": """problem INTEGER NOT NULL, position INTEGER NOT NULL, kind TEXT NOT NULL, fields TEXT NOT NULL,
        payload BLOB, UNIQUE (problem, position)""",
    "parts": "digest TEXT NOT NULL UNIQUE, content BLOB NOT NULL",
}

# What reading a damaged file can raise.
DAMAGE = (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError, RecursionError)


def create_tables(connection: sqlite3.Connection) -> None:
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    stamps.create_table(connection)
    for table, columns in TABLES.items():
        connection.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, {columns})")


def is_blank(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def refuse_folder(path: Path) -> None:
    if path.is_dir():  # such as a comparison's, which holds a checkpoint for each algorithm
        inside = min(path.glob("*.db"), default=path / "run.db")
        raise IsADirectoryError(f"{path} is a folder; a checkpoint is a file, such as {inside}")


def connect(path: Path, mode: Literal["ro", "ro&immutable=1", "rw", "rwc"]) -> sqlite3.Connection:
    uri = f"file:{quote(bytes(path.resolve()))}?mode={mode}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=30, check_same_thread=False)


@contextmanager
def reading(path: Path, *, is_writer: bool = False, is_salvage: bool = False) -> Iterator[sqlite3.Connection | None]:
    """A connection that cannot change the file and sees today's tables. None if the file is empty."""
    refuse_folder(path)
    if is_blank(path):
        yield None
        return
    # A live writer's log is its own. One may also start while we look.
    is_log_foreign = (
        (is_writer or not locks.is_live(path))
        and stamps.has_foreign_log(path)
        and (is_writer or not locks.is_live(path))
    )
    with ExitStack() as stack:
        connection = stack.enter_context(closing(connect(path, "ro&immutable=1" if is_log_foreign else "ro")))
        if is_salvage:  # this makes SQLite accept a file that is shorter than its header says
            connection.execute("PRAGMA writable_schema = ON")
        _undo_cut_off_write(connection, path)
        if is_blank(path):
            yield None
            return
        if version(connection) == 1:
            format_1.add_views(connection)
        if not is_salvage:
            _check_whole(connection, path, has_log=not is_log_foreign and not is_blank(locks.beside(path, "wal")))
        yield connection


def _undo_cut_off_write(connection: sqlite3.Connection, path: Path) -> None:
    """A kill during `save` leaves a journal, which SQLite rolls back only for a connection that may write."""
    try:
        connection.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
            raise
        with closing(connect(path, "rw")) as repairing:
            repairing.execute("PRAGMA schema_version")


def version(connection: sqlite3.Connection) -> int:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise CheckpointError("it is not a treequest checkpoint. Give another path")
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT_VERSION:
        raise CheckpointError(f"it has format {found}, and this release reads {FORMAT_VERSION}. Upgrade treequest")
    return found


def _check_whole(connection: sqlite3.Connection, path: Path, has_log: bool) -> None:
    """SQLite pads a last page that was cut short with zeros, and would read it without complaint."""
    if not has_log and path.stat().st_size % connection.execute("PRAGMA page_size").fetchone()[0]:
        raise sqlite3.DatabaseError("it ends in the middle of a page")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in opening or reading `path` into an error that names it."""
    try:
        yield
    except CheckpointError as error:
        raise CheckpointError(f"cannot use {path}: {error}") from error.__cause__
    except UnicodeEncodeError as error:
        raise OSError(f"cannot open {path!r}: {error}. Use a UTF-8 locale, or an ASCII name") from error
    except DAMAGE as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise CheckpointError(f"cannot use {path}: it is not a treequest checkpoint. Give another path") from error
        if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            raise OSError(f"cannot open {path}: {error}. Check the path, its permissions and the free space") from error
        raise CheckpointError(
            f"cannot use {path}: it is truncated or damaged ({error}). Restore a copy, or keep what can be read with "
            f"tq.storage.copy({str(path)!r}, 'salvaged.db', salvage=True)"
        ) from error
