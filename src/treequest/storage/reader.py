"""Reading a checkpoint. It may be done while a search writes."""

import difflib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from treequest.state import ROOT, Entry, Header, Record, SearchState
from treequest.storage import database, rows
from treequest.storage.decoding import Decoder
from treequest.storage.errors import CheckpointError
from treequest.types import NodeId


def load(path: str | os.PathLike[str], allow_pickle: bool = False, *, problem: str | None = None) -> SearchState[Any]:
    """The state in a checkpoint. Nothing that the file names is imported, and without `allow_pickle` nothing is run.

    A file with several problems needs the name of one. A state whose class has not been imported comes back as a
    `StandIn` with the same fields.
    """
    with snapshot(path) as connection:
        return read_problem(connection, problem, Decoder("load", allow_pickle))


def load_for_viewing(path: str | os.PathLike[str], problem: str | None = None) -> SearchState[Any]:
    """As `load`, but any state will do: a pickled one comes back as the text that was stored with it."""
    with snapshot(path) as connection:
        return read_problem(connection, problem, Decoder("view"))


def problems(path: str | os.PathLike[str]) -> list[str]:
    """The names of a checkpoint's problems, in the order that they were added. A lone search has the name ""."""
    with snapshot(path) as connection:
        return list(problem_ids(connection))


@contextmanager
def snapshot(path: str | os.PathLike[str], is_salvage: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection that sees all the tables as they were at one moment."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"there is no checkpoint file at {file}")
    with database.explained(file), database.reading(file, is_salvage=is_salvage) as connection:
        if connection is None:
            raise CheckpointError(_EMPTY)
        connection.execute("BEGIN")
        yield connection


_EMPTY = "it is empty: no search has written to it yet"


def problem_ids(connection: sqlite3.Connection) -> dict[str, int]:
    return {
        json.loads(name): number for number, name in connection.execute("SELECT id, name FROM problems ORDER BY id")
    }


def running_rows(connection: sqlite3.Connection) -> dict[int, list[tuple[int, str, bytes | None]]]:
    """The id, fields and payload of the running trials, by their problem's id."""
    found = defaultdict(list)
    for problem, *row in connection.execute("SELECT problem, id, fields, payload FROM running ORDER BY id"):
        found[problem].append(tuple(row))
    return found


def read_problem(connection: sqlite3.Connection, name: str | None, decoder: Decoder) -> SearchState[Any]:
    problem = _choose(connection, name)
    return SearchReader(connection, problem, decoder).read(connection, running_rows(connection)[problem])


def _choose(connection: sqlite3.Connection, name: str | None) -> int:
    if row := connection.execute("SELECT id FROM problems WHERE name = ?", (rows.to_json(name),)).fetchone():
        return int(row[0])
    ids = problem_ids(connection)
    if not ids:
        raise CheckpointError(_EMPTY)
    if name is None and len(ids) == 1:
        return next(iter(ids.values()))
    if list(ids) == [rows.SINGLE_SEARCH]:
        raise CheckpointError(f"it holds one search, and no problem {name!r}. Leave `problem` out")
    like = name is not None and difflib.get_close_matches(str(name), map(str, ids))
    raise CheckpointError(
        (f"it holds {len(ids):,} problems" if name is None else f"it has no problem {name!r}")
        + f". Pass one of their names, such as problem={(like or list(ids))[0]!r}; tq.storage.problems(path) "
        "lists them, and tq.storage.copy(path, target) copies them all"
    )


class SearchReader:
    """Reads one problem's search, and later what has been added to it."""

    def __init__(self, connection: sqlite3.Connection, problem: int, decoder: Decoder) -> None:
        self._problem = problem
        self._decoder = decoder
        self._answers: dict[NodeId, Any] = {}
        self._values: dict[str, Any] = {}
        self._last_trial: tuple[int, str] | None = None
        decoder.parts.connection = connection
        self._header_row = self._read_header_row(connection)
        self._answers[ROOT] = decoder.decode(self._header_row[1], self._answers, self._values)
        header = Header(root_state=self._answers[ROOT], **rows.read_fields(self._header_row[0]))
        self._state: SearchState[Any] = SearchState.build(header)

    def read(
        self, connection: sqlite3.Connection, running: Iterable[tuple[int, str, bytes | None]]
    ) -> SearchState[Any]:
        self._decoder.parts.connection = connection
        query = "SELECT asked, entries, plan FROM progress WHERE id = ?"
        asked, count, plan = connection.execute(query, (self._problem,)).fetchone()
        state = self._state.extend(list(self.entries(connection)))
        if state.length != count:
            raise sqlite3.DatabaseError(f"{state.length} of a search's {count} entries are there")
        trials = {trial.trial_id: trial for trial in (self.trial(fields, payload) for _, fields, payload in running)}
        slots = tuple(map(tuple, json.loads(plan)))
        self._state = SearchState(state.ledger, state.length, state.size, (trials, state.length), asked, slots)
        return self._state

    def entries(self, connection: sqlite3.Connection) -> Iterator[Entry]:
        """The log's entries that have not been read yet."""
        query = "SELECT position, kind, fields, payload FROM log WHERE problem = ? AND position >= ? ORDER BY position"
        start = self._state.length
        for expected, (position, kind, fields, payload) in enumerate(
            connection.execute(query, (self._problem, start)), start
        ):
            entry = self.trial(fields, payload) if kind == "trial" else rows.KINDS[kind](**rows.read_fields(fields))
            node = entry.duplicate_of if isinstance(entry, Record) else entry.node
            if position != expected or not (node is None or node in self._answers):
                raise sqlite3.DatabaseError(f"entry {position} does not fit the tree")
            if kind == "trial":
                self._last_trial = position, fields
                if entry.status == "COMPLETE":
                    self._answers[len(self._answers) - 1] = entry.payload
            yield entry

    def trial(self, fields: str, payload: bytes | None) -> Record:
        values = rows.read_fields(fields)
        if payload is not None:
            is_answer = values.get("status") == "COMPLETE" or values.get("is_unscored", False)
            values["payload"] = self._decoder.decode(payload, self._answers, self._values, is_answer)
        record = Record(**values)
        if record.parent not in self._answers:
            raise sqlite3.DatabaseError(f"trial {record.trial_id} does not fit the tree")
        return record

    def has_same_header(self, connection: sqlite3.Connection) -> bool:
        return self._read_header_row(connection) == self._header_row

    def is_continued(self, connection: sqlite3.Connection) -> bool:
        """Whether the file still holds the log that has been read."""
        query = "SELECT position, fields FROM log WHERE problem = ? AND position = ?"
        if self._state.length and not connection.execute(query, (self._problem, self._state.length - 1)).fetchone():
            return False
        last = self._last_trial
        return last is None or connection.execute(query, (self._problem, last[0])).fetchone() == last

    def _read_header_row(self, connection: sqlite3.Connection) -> tuple[str, bytes]:
        query = "SELECT header, root_state FROM problems WHERE id = ?"
        header, root_state = connection.execute(query, (self._problem,)).fetchone()
        return header, root_state
