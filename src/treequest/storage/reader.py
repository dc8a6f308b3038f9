"""Reading a checkpoint. It may be done while a search writes."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from treequest.state import ROOT, Header, Record, SearchState
from treequest.storage import database
from treequest.storage.codec import Decoder
from treequest.storage.errors import CheckpointError


def load(path: str | os.PathLike[str], allow_pickle: bool = False) -> SearchState[Any]:
    """The state in a checkpoint. Nothing that the file names is imported, and without `allow_pickle` nothing is run.

    A state whose class has not been imported comes back as a `StandIn` with the same fields.
    """
    with _opened(path) as (connection, file):
        return read_state(connection, file, Decoder("load", allow_pickle))


def load_for_viewing(path: str | os.PathLike[str]) -> SearchState[Any]:
    """As `load`, but any state will do: a pickled one comes back as the text that was stored with it."""
    with _opened(path) as (connection, file):
        return read_state(connection, file, Decoder("view"))


def salvage(path: str | os.PathLike[str], allow_pickle: bool = False) -> SearchState[Any]:
    """What can be read of a truncated checkpoint: its trials up to the damage, and its count of calls."""
    decoder = Decoder("load", allow_pickle)
    with _opened(path) as (connection, _):
        # This makes SQLite accept a file that is shorter than its header says.
        connection.execute("PRAGMA writable_schema = ON")
        database.check_format(connection)
        records = []
        with suppress(sqlite3.DatabaseError, json.JSONDecodeError, UnicodeError, TypeError, AttributeError):
            for record in _finished(connection, decoder):
                records.append(record)
        asked = connection.execute("SELECT asked FROM progress").fetchone()[0]
        return SearchState.build(_header(connection, decoder), records, asked=asked)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[sqlite3.Connection, Path]]:
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"there is no checkpoint file at {file}")
    with database.explained(file), closing(database.connect(file, "ro")) as connection:
        if database.is_blank(file):
            raise CheckpointError("it is empty: no search has written to it yet")
        yield connection, file


def read_state(connection: sqlite3.Connection, path: Path, decoder: Decoder) -> SearchState[Any]:
    with connection:
        connection.execute("BEGIN")  # one snapshot of all the tables
        database.check_format(connection)
        database.check_whole(connection, path)
        asked, count, plan = connection.execute("SELECT asked, finished, plan FROM progress").fetchone()
        running = [Record(*row) for row in connection.execute("SELECT * FROM running ORDER BY rowid")]
        slots = tuple(map(tuple, json.loads(plan)))
        state: SearchState[Any] = SearchState.build(
            _header(connection, decoder), _finished(connection, decoder), running, asked, slots
        )
    if state.length != count:
        raise sqlite3.DatabaseError(f"{state.length} of its {count} trials are there")
    return state


def _header(connection: sqlite3.Connection, decoder: Decoder) -> Header:
    description, stored_root = connection.execute("SELECT description, root_state FROM search").fetchone()
    about, root_state = json.loads(description), decoder.decode(stored_root)
    return Header(about["algorithm"], about["settings"], about["seed"], root_state, about["max_depth"], about["labels"])


def _finished(connection: sqlite3.Connection, decoder: Decoder) -> Iterator[Record]:
    for row in connection.execute("SELECT * FROM finished ORDER BY position"):
        _, trial_id, parent, action, created, status, completed, payload, score, cost, terminal, error = row
        if not ROOT <= parent < len(decoder.nodes) or (status == "COMPLETE" and score is None):
            raise sqlite3.DatabaseError(f"trial {trial_id} does not fit the tree")
        answer = decoder.decode(payload)
        if status == "COMPLETE":
            decoder.nodes.append(answer)
        yield Record(trial_id, parent, action, created, status, completed, answer, score, cost, bool(terminal), error)
