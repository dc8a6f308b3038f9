"""A checkpoint's rows in a new file: to copy it, to salvage it, or to migrate it. No class of the user's is needed."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from treequest.state import Record, SearchState
from treequest.storage import database, locks, stamps
from treequest.storage.decoding import Decoder
from treequest.storage.errors import CheckpointError
from treequest.storage.reader import SearchReader, problem_ids, read_problem, running_rows, snapshot


def copy(path: str | os.PathLike[str], target: str | os.PathLike[str], *, salvage: bool = False) -> Path:
    """Copy a whole checkpoint to a new file, also while a search writes to it or after a kill.

    With `salvage`, keep what can be read of a damaged one: each search's log up to the damage, and its count of calls.
    """
    file = Path(target).expanduser()
    file.parent.mkdir(parents=True, exist_ok=True)
    if not database.is_blank(file):
        raise CheckpointError(f"{file} exists. Give another path, or delete it first")
    with snapshot(path, salvage) as source, locks.writing(file):
        replace(file, source, salvage)
    return file


def salvage(
    path: str | os.PathLike[str], allow_pickle: bool = False, *, problem: str | None = None
) -> SearchState[Any]:
    """What can be read of one search in a damaged checkpoint: its log up to the damage, and its count of calls."""
    with snapshot(path, is_salvage=True) as source, closing(sqlite3.connect("", isolation_level=None)) as scratch:
        _fill(scratch, source, is_salvage=True)
        return read_problem(scratch, problem, Decoder("load", allow_pickle))


def replace(path: Path, source: sqlite3.Connection, is_salvage: bool = False) -> None:
    """Put a file with the rows of `source` at `path`, whole or not at all, and close `source`. Hold the lock."""
    draft = locks.beside(path, "new")
    draft.unlink(missing_ok=True)
    try:
        with closing(database.connect(draft, "rwc")) as target:
            target.execute("PRAGMA journal_mode = OFF")
            if path.exists():
                shutil.copymode(path, draft)
            _fill(target, source, is_salvage)
        source.close()
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)
    for suffix in ("wal", "shm", "journal"):
        locks.beside(path, suffix).unlink(missing_ok=True)


def _fill(target: sqlite3.Connection, source: sqlite3.Connection, is_salvage: bool) -> None:
    target.execute("BEGIN")
    database.create_tables(target)
    for table in database.TABLES:
        marks = ",".join("?" * len(target.execute(f"SELECT * FROM {table}").description))
        if is_salvage:
            target.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", _readable_rows(source, table))
        else:
            target.executemany(f"INSERT INTO {table} VALUES ({marks})", source.execute(f"SELECT * FROM {table}"))
    if is_salvage:
        _repair(target)
    target.execute("COMMIT")


def _readable_rows(source: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """One row at a time, skipping ever further past those that cannot be read."""
    start, skip = 0, 1.0
    while start < 2**40:
        try:
            row = source.execute(f"SELECT * FROM {table} WHERE id >= ? ORDER BY id LIMIT 1", (start,)).fetchone()
        except sqlite3.DatabaseError:
            start, skip = start + int(skip), skip * 1.05
            continue
        if row is None:
            return
        if row[0] >= start:
            yield row
        start, skip = max(start, row[0]) + 1, 1.0


def _repair(connection: sqlite3.Connection) -> None:
    """Cut each search back to what can be read."""
    decoder, running = Decoder("view"), running_rows(connection)
    connection.execute("DELETE FROM problems WHERE NOT json_valid(name)")
    connection.execute("DELETE FROM runs WHERE substr(limits, -1) != '}'")
    for problem in problem_ids(connection).values():
        try:
            reader = SearchReader(connection, problem, decoder)
        except database.DAMAGE:
            connection.execute("DELETE FROM problems WHERE id = ?", (problem,))
            continue
        count, trials = 0, set()
        with suppress(*database.DAMAGE):
            for entry in reader.entries(connection):
                count += 1
                if type(entry) is Record:
                    trials.add(entry.trial_id)
        for row, fields, payload in running[problem]:
            try:
                trials.add(reader.trial(fields, payload).trial_id)
            except database.DAMAGE:
                connection.execute("DELETE FROM running WHERE id = ?", (row,))
        connection.execute("DELETE FROM log WHERE problem = ? AND position >= ?", (problem, count))
        (asked,) = connection.execute("SELECT asked FROM progress WHERE id = ?", (problem,)).fetchone() or [len(trials)]
        connection.execute(
            "REPLACE INTO progress VALUES (?, ?, ?, ?, '[]')", (problem, stamps.new_stamp(), asked, count)
        )
    for table, column in (("log", "problem"), ("running", "problem"), ("progress", "id")):
        connection.execute(f"DELETE FROM {table} WHERE {column} NOT IN (SELECT id FROM problems)")
    if not problem_ids(connection):
        raise CheckpointError("no search in it can be read. Restore a copy")
