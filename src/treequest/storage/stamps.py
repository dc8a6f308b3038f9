"""Telling whether a `-wal` file belongs to the database beside it.

SQLite applies any log that it finds, so the one that a kill left behind would damage a restored copy. Each of our
transactions therefore leaves a random stamp, with the one before it, at the end of the file's second page. A log
belongs to a database whose stamp it names.
"""

import secrets
import sqlite3
import struct
from pathlib import Path

from treequest.storage.locks import beside

_PREFIX = "stamps:"
_DIGITS = 16
_LENGTH = len(_PREFIX) + 2 * _DIGITS
_WAL_HEADER, _FRAME_HEADER = 32, 24  # sqlite.org/fileformat2.html#walformat


def new_stamp() -> str:
    return secrets.token_hex(_DIGITS // 2)


def create_table(connection: sqlite3.Connection) -> None:
    """It must be the file's first table, so that it is the second page."""
    connection.execute("CREATE TABLE file (stamps TEXT NOT NULL)")
    connection.execute("INSERT INTO file VALUES (?)", (_PREFIX + new_stamp() + new_stamp(),))


def stamp(connection: sqlite3.Connection) -> None:
    connection.execute("UPDATE file SET stamps = ? || substr(stamps, ?) || ?", (_PREFIX, -_DIGITS, new_stamp()))


def has_foreign_log(path: Path) -> bool:
    named = set()
    try:
        with beside(path, "wal").open("rb") as log:
            header = log.read(_WAL_HEADER)
            if len(header) < _WAL_HEADER:
                return False
            page_size, salt = struct.unpack(">8xI4x8s8x", header)
            # Frames with another salt are left over from before the log last started again.
            while page_size <= 65536 and (frame := log.read(_FRAME_HEADER + page_size))[8:16] == salt:
                stamps = frame[-_LENGTH:]
                if int.from_bytes(frame[:4]) == 2 and stamps.startswith(_PREFIX.encode()):
                    named |= {stamps[-2 * _DIGITS : -_DIGITS], stamps[-_DIGITS:]}
        if not named:
            return False
        with path.open("rb") as database:
            database.seek(2 * page_size - _DIGITS)
            return database.read(_DIGITS) not in named
    except FileNotFoundError:
        return False
