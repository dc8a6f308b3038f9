"""The SQLite file: its tables, and opening it only if it is ours and whole."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from treequest.storage.errors import CheckpointError

APPLICATION_ID = int.from_bytes(b"TrQs")
FORMAT_VERSION = 1

TABLES = (
    """CREATE TABLE progress (
        asked INTEGER NOT NULL, finished INTEGER NOT NULL, nodes INTEGER NOT NULL, plan TEXT NOT NULL)""",
    """CREATE TABLE search (
        description TEXT NOT NULL, root_state BLOB NOT NULL)""",
    """CREATE TABLE running (
        trial_id TEXT NOT NULL, parent INTEGER NOT NULL, action TEXT NOT NULL, created REAL NOT NULL)""",
    """CREATE TABLE finished (
        position INTEGER PRIMARY KEY, trial_id TEXT NOT NULL, parent INTEGER NOT NULL, action TEXT NOT NULL,
        created REAL NOT NULL, status TEXT NOT NULL, completed REAL, payload BLOB NOT NULL, score REAL,
        cost REAL NOT NULL, terminal INTEGER NOT NULL, error TEXT)""",
)


def is_blank(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def connect(path: Path, mode: Literal["ro", "rwc"]) -> sqlite3.Connection:
    """Readers must use "ro". A writer loses its lock when its process merely copies the file, and a reader that may
    write would then take the live log for an abandoned one and delete it."""
    uri = f"file:{quote(bytes(path.resolve()))}?mode={mode}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=30, check_same_thread=False)


def check_format(connection: sqlite3.Connection) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise CheckpointError("it is not a treequest checkpoint. Give another path")
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise CheckpointError(f"it has format {version}, and this release reads {FORMAT_VERSION}. Upgrade treequest")


def check_whole(connection: sqlite3.Connection, path: Path) -> None:
    """SQLite pads a last page that was cut short with zeros, and would read it without complaint."""
    if path.stat().st_size % connection.execute("PRAGMA page_size").fetchone()[0] and is_blank(Path(f"{path}-wal")):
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
    except (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise CheckpointError(f"cannot use {path}: it is not a treequest checkpoint. Give another path") from error
        if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            raise OSError(f"cannot open {path}: {error}. Check the path, its permissions and the free space") from error
        raise CheckpointError(
            f"cannot use {path}: it is truncated or damaged ({error}). Restore a copy, or keep what can be read with "
            f"tq.save(treequest.storage.salvage({str(path)!r}), 'salvaged.db')"
        ) from error
