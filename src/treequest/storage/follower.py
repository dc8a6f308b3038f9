"""Following a checkpoint while a search writes to it."""

import json
import os
import secrets
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

from treequest.state import SearchState
from treequest.storage import database, locks
from treequest.storage.decoding import Decoder
from treequest.storage.reader import SearchReader, problem_ids, running_rows


class RunRecord(NamedTuple):
    """One run of the runner on a checkpoint. One that has not `ended` is going on, or was killed."""

    started: float
    ended: float | None
    stop_reason: str | None
    error: str | None
    limits: dict[str, Any]


class Follower:
    """A checkpoint's searches as of the last `refresh`, read as by `load_for_viewing`. It keeps no file open.

    `identity` changes whenever the file stops being a continuation of what has been read.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.states: dict[str, SearchState[Any]] = {}
        self.runs: list[RunRecord] = []
        self._forget()

    @property
    def is_live(self) -> bool:
        """Whether a writer holds the file now."""
        return locks.is_live(self.path)

    def refresh(self) -> set[str]:
        """Read what is new, and name the problems that changed, came or went. A missing file holds none."""
        with database.explained(self.path), database.reading(self.path) as connection:
            if connection is None:
                return self._forget() if self.states or self.runs else set()
            connection.execute("BEGIN")
            stamps = dict(connection.execute("SELECT id, stamp FROM progress"))
            query = "SELECT started, ended, stop_reason, error, limits FROM runs ORDER BY id"
            runs = [
                RunRecord(started=started, ended=ended, stop_reason=reason, error=error, limits=json.loads(limits))
                for started, ended, reason, error, limits in connection.execute(query)
            ]
            changed = set() if self._is_continued(connection, stamps, runs) else self._forget()
            if stamps != self._stamps:
                changed |= self._read(connection, stamps)
            self.runs = runs
            return changed

    def _forget(self) -> set[str]:
        gone = set(self.states)
        self.states, self.runs = {}, []
        self.identity = secrets.token_hex(8)
        self._decoder = Decoder("view")
        self._stamps: dict[int, str] = {}
        self._names: dict[int, str] = {}
        self._readers: dict[int, SearchReader] = {}
        return gone

    def _is_continued(self, connection: sqlite3.Connection, stamps: dict[int, str], runs: list[RunRecord]) -> bool:
        if [run.started for run in runs[: len(self.runs)]] != [run.started for run in self.runs]:
            return False
        return all(
            problem in stamps
            and json.loads(connection.execute("SELECT name FROM problems WHERE id = ?", (problem,)).fetchone()[0])
            == self._names[problem]
            and self._readers[problem].is_continued(connection)
            for problem, stamp in self._stamps.items()
            if stamps.get(problem) != stamp
        )

    def _read(self, connection: sqlite3.Connection, stamps: dict[int, str]) -> set[str]:
        if stamps.keys() != self._names.keys():
            self._names = {problem: name for name, problem in problem_ids(connection).items()}
        running = running_rows(connection)
        changed = [problem for problem, stamp in stamps.items() if self._stamps.get(problem) != stamp]
        try:
            for problem in changed:
                reader = self._readers.get(problem)
                if reader is None or not reader.has_same_header(connection):
                    reader = self._readers[problem] = SearchReader(connection, problem, self._decoder)
                self.states[self._names[problem]] = reader.read(connection, running.get(problem, ()))
        except BaseException:
            self._forget()  # a reader that was cut off cannot go on
            raise
        self._stamps = stamps
        return {self._names[problem] for problem in changed}
