"""Writing a checkpoint: each write adds what is new in some searches, in one transaction."""

import logging
import os
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from time import time
from typing import Any, NamedTuple, Self

from treequest.state import Header, Record, SearchState
from treequest.state.answers import nodes_by_id
from treequest.storage import database, reader, rows
from treequest.storage.decoding import Decoder
from treequest.storage.encoding import Encoder
from treequest.storage.errors import CheckpointError, UnstorableError
from treequest.storage.file import CheckpointFile
from treequest.storage.parts import PartWriter
from treequest.storage.stamps import new_stamp
from treequest.types import TrialId

logger = logging.getLogger("treequest")


def save(
    state: SearchState[Any],
    path: str | os.PathLike[str],
    allow_pickle: bool = False,
    *,
    name: str | None = None,
    overwrite: bool = False,
    problem: str | None = None,
) -> Path:
    """Save a state as a checkpoint. Saving a later state of the same search writes only what is new.

    A checkpoint with trials that `state` lacks is refused, unless `overwrite` is set. `name` names the task. With
    `problem`, the state is one of several in the file, and the others stay as they are.
    """
    if not isinstance(state, SearchState):
        raise TypeError(f"write save(state, path), with a state or a result's .state, not {type(state).__name__}")
    if name is not None:
        state = state.with_header(state.ledger.header._replace(labels={**state.ledger.header.labels, "name": name}))
    with CheckpointWriter(path, allow_pickle, is_strict=True) as writer:
        if problem is None and (names := writer.problems()) not in ([], [rows.SINGLE_SEARCH]):
            raise CheckpointError(
                f"{writer.path} holds a study. Name the state's problem, as in problem={names[0]!r}, "
                "or give another path"
            )
        writer.write({problem or rows.SINGLE_SEARCH: state}, overwrite)
        return writer.path


class _Written(NamedTuple):
    """What the file has of one search."""

    problem: int
    header: Header | None = None  # None if it is yet to be written
    length: int = 0
    nodes: int = 0
    running: Mapping[TrialId, tuple[Record, int]] = {}  # with their rows' ids


@dataclass
class _Changes:
    """The rows of one transaction."""

    emptied: list[tuple[int]] = field(default_factory=list)
    problems: list[tuple[Any, ...]] = field(default_factory=list)
    progress: list[tuple[Any, ...]] = field(default_factory=list)
    log: list[tuple[Any, ...]] = field(default_factory=list)
    stopped: list[tuple[int]] = field(default_factory=list)
    running: list[tuple[Any, ...]] = field(default_factory=list)


class CheckpointWriter:
    """The one writer of a file. Nothing is changed before the first `write`, `begin_run` or `start_logging`.

    What was paid for is always written: a state that is not data is pickled, and of one that does not pickle, what
    can be kept is, with the error in `unstorable`. If the writer `is_strict`, it raises instead.
    """

    def __init__(self, path: str | os.PathLike[str], allow_pickle: bool, is_strict: bool = False) -> None:
        self.path = Path(path).expanduser()
        self.unstorable: UnstorableError | None = None
        self._allow_pickle = allow_pickle
        self._is_strict = is_strict
        self._has_warned = False
        self._decoder = Decoder("resume", allow_pickle)
        self._parts = PartWriter()
        self._written: dict[str, _Written] = {}
        self._run: int | None = None

    def __enter__(self) -> Self:
        self._file = CheckpointFile(self.path)
        connection = self._file.connection
        try:
            with database.explained(self.path):
                self._ids = reader.problem_ids(connection) if connection else {}
                self._running_at_first = reader.running_rows(connection) if connection else {}
        except BaseException:
            self._file.close()
            raise
        self._problem_ids = count(max(self._ids.values(), default=0) + 1)
        self._row_ids = count(max((found[-1][0] for found in self._running_at_first.values()), default=0) + 1)
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def problems(self) -> list[str]:
        return list(self._ids)

    def read(self, problem: str) -> SearchState[Any]:
        """A stored search, with users' own classes, before this writer has added to it. Later writes continue it."""
        connection, number = self._stored(), self._ids[problem]
        stored = self._running_at_first.get(number, [])
        with database.explained(self.path):
            state = reader.SearchReader(connection, number, self._decoder).read(connection, stored)
        running = {trial.trial_id: (trial, row[0]) for trial, row in zip(state.running.values(), stored, strict=True)}
        self._written[problem] = _Written(
            problem=number, header=state.ledger.header, length=state.length, nodes=state.size, running=running
        )
        return state

    def write(self, states: Mapping[str, SearchState[Any]], overwrite: bool = False) -> None:
        """Bring the file up to these states, by problem, or raise and leave it as it was."""
        changes, written = _Changes(), {}
        for name, state in states.items():
            before = self._written.get(name) or self._first_written(name, state, overwrite, changes)
            written[name] = self._add(name, before, state, changes)
        with self._file.transaction() as connection:
            if changes.emptied and len(self._ids) == 1:
                connection.execute("DELETE FROM parts")
                connection.execute("DELETE FROM runs")
            stamp = new_stamp()
            for statement, values in (
                ("DELETE FROM log WHERE problem = ?", changes.emptied),
                ("DELETE FROM running WHERE id = ?", changes.stopped),
                ("REPLACE INTO problems VALUES (?,?,?,?)", changes.problems),
                ("REPLACE INTO progress VALUES (?,?,?,?,?)", [(row[0], stamp, *row[1:]) for row in changes.progress]),
                ("INSERT OR IGNORE INTO parts VALUES (NULL,?,?)", self._parts.unwritten),
                ("INSERT INTO log VALUES (NULL,?,?,?,?,?)", changes.log),
                ("INSERT INTO running VALUES (?,?,?,?)", changes.running),
            ):
                if values:
                    connection.executemany(statement, values)
        self._parts.unwritten.clear()
        self._written |= written
        self._ids |= {name: now.problem for name, now in written.items()}
        self._file.flush(has_news=bool(changes.log) or any(row[3] for row in changes.running))

    def begin_run(self, limits: Mapping[str, Any]) -> None:
        with self._file.transaction() as connection:
            statement = "INSERT INTO runs (started, limits) VALUES (?, ?)"
            self._run = connection.execute(statement, (time(), rows.to_json(dict(limits)))).lastrowid

    def end_run(self, stop_reason: str, error: str | None = None) -> None:
        error = error and error.encode("utf-8", "backslashreplace").decode()
        with self._file.transaction() as connection:
            statement = "UPDATE runs SET ended = ?, stop_reason = ?, error = ? WHERE id = ?"
            connection.execute(statement, (time(), stop_reason, error, self._run))

    def start_logging(self) -> None:
        self._file.start_logging()

    def flush(self) -> None:
        self._file.flush()

    def _stored(self) -> sqlite3.Connection:
        assert self._file.connection is not None
        return self._file.connection

    def _first_written(self, name: str, state: SearchState[Any], overwrite: bool, changes: _Changes) -> _Written:
        """What the file has of a search that this writer has neither read nor written."""
        if name not in self._ids:
            return _Written(problem=next(self._problem_ids))
        number, execute = self._ids[name], self._stored().execute
        running = self._running_at_first.get(number, [])
        changes.stopped += [(row[0],) for row in running]
        with database.explained(self.path):
            (length,) = execute("SELECT entries FROM progress WHERE id = ?", (number,)).fetchone()
            # Trials are unique, so logs that agree from their last trial on agree before it too.
            query = "SELECT position, kind, fields FROM log WHERE problem = ? ORDER BY position DESC"
            is_continued = all(state.find(rows.read_fields(row[1])["trial_id"]) for row in running)
            for position, kind, fields in execute(query, (number,)):
                is_continued = is_continued and position < state.length and _is_same(state.ledger.log[position], fields)
                if kind == "trial" or not is_continued:
                    break
        if is_continued:
            nodes = state.size - sum(record.status == "COMPLETE" for record in state.finished(length))
            return _Written(problem=number, length=length, nodes=nodes)
        if not overwrite:
            raise CheckpointError(
                f"{self.path} holds trials that this state lacks. Give another path, or pass overwrite=True"
            )
        changes.emptied.append((number,))
        return _Written(problem=number)

    def _add(self, name: str, before: _Written, state: SearchState[Any], changes: _Changes) -> _Written:
        problem, header = before.problem, state.ledger.header
        if header is not before.header:
            root_state = self._encode(header.root_state, Encoder(self._parts), self._allow_pickle)
            changes.problems.append((problem, rows.to_json(name), rows.fields_json(header), root_state))
        encoder = Encoder(self._parts, nodes_by_id(state), before.nodes)
        for position, entry in enumerate(state.entries(before.length), before.length):
            if type(entry) is Record:
                changes.log.append((problem, position, "trial", *self._trial(entry, encoder)))
                encoder.nodes += entry.status == "COMPLETE"
            else:
                changes.log.append((problem, position, rows.KIND_OF[type(entry)], rows.fields_json(entry), None))
        now, running = state.running, dict(before.running)
        for trial_id in before.running.keys() - now.keys():
            changes.stopped.append((running.pop(trial_id)[1],))
        for trial_id, trial in now.items():
            stored = running.get(trial_id)
            if stored is None or stored[0] is not trial:
                row = next(self._row_ids) if stored is None else stored[1]
                running[trial_id] = trial, row
                changes.stopped += [(row,)] if stored else []
                changes.running.append((row, problem, *self._trial(trial, encoder)))
        changes.progress.append((problem, state.asked, state.length, rows.to_json(state.plan)))
        return _Written(problem=problem, header=header, length=state.length, nodes=encoder.nodes, running=running)

    def _trial(self, trial: Record, encoder: Encoder) -> tuple[str, bytes | None]:
        if trial.payload is None:
            return rows.fields_json(trial), None
        is_answer = trial.has_answer
        may_pickle = self._allow_pickle or not self._is_strict
        try:
            payload = (
                self._encode(trial.payload, encoder, may_pickle) if is_answer else encoder.as_either(trial.payload)
            )
        except UnstorableError as error:
            if is_answer and self._is_strict:
                raise
            if is_answer:
                self.unstorable = self.unstorable or error
                trial = trial._replace(terminal=True, is_unscored=False)  # the remains are not to be built on
            payload = encoder.as_remains(trial.payload)
        return rows.fields_json(trial), payload

    def _encode(self, value: Any, encoder: Encoder, may_pickle: bool) -> bytes:
        try:
            return encoder.as_data(value)
        except UnstorableError as error:
            if not may_pickle:
                raise UnstorableError(
                    f"a checkpoint cannot hold a state with {error}. Use plain data, dataclasses, named tuples, enums, "
                    "pydantic models or NumPy arrays, or pass allow_pickle=True"
                ) from None
            data = encoder.as_pickle(value)
            if not (self._allow_pickle or self._has_warned):
                self._has_warned = True
                logger.warning(
                    "A state with %s is kept as a pickle. To resume or load %s, pass allow_pickle=True.",
                    error,
                    self.path,
                )
            return data


def _is_same(entry: Any, fields: str) -> bool:
    """Whether a stored entry is this one. A trial is told by its id and its time, which no migration changes."""
    if type(entry) is not Record:
        return rows.fields_json(entry) == fields
    stored = rows.read_fields(fields)
    return (stored.get("trial_id"), stored.get("completed")) == (entry.trial_id, entry.completed)
