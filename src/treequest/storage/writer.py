"""Writing a checkpoint: each write adds what is new in a state, in one transaction."""

import json
import os
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from time import monotonic
from typing import Any, Self

from treequest.state import Record, SearchState
from treequest.storage import codec, database
from treequest.storage.errors import CheckpointError, UnstorableError
from treequest.storage.reader import read_state
from treequest.types import NodeId, TrialId


def save(
    state: SearchState[Any],
    path: str | os.PathLike[str],
    allow_pickle: bool = False,
    *,
    name: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Save a state as a checkpoint. Saving a later state of the same search writes only what is new.

    A checkpoint with trials that `state` lacks is refused, unless `overwrite` is set. `name` names the task.
    """
    if not isinstance(state, SearchState):
        raise TypeError(f"write save(state, path), with a state or a result's .state, not {type(state).__name__}")
    if name is not None:
        state = state.with_header(state.ledger.header._replace(labels={**state.ledger.header.labels, "name": name}))
    with Writer(path, allow_pickle) as writer:
        if not writer.follow(state) and not overwrite:
            raise CheckpointError(
                f"{writer.path} holds trials that this state lacks. Give another path, or pass overwrite=True"
            )
        writer.write(state, keep_going=False)
        return writer.path


class Writer:
    """The one writer of a file. Nothing is changed before the first `write`."""

    def __init__(self, path: str | os.PathLike[str], allow_pickle: bool) -> None:
        self.path = Path(path).expanduser()
        self.unstorable: UnstorableError | None = None  # the first state that `write` had to leave out
        self._allow_pickle = allow_pickle
        self._length = self._nodes = 0  # the trials written, and the nodes among those and `_rows`
        self._node_of: dict[int, NodeId] = {}  # by the id of its state
        self._running: set[TrialId] | None = None  # None until this writer has written
        self._rows: list[tuple[Any, ...]] = []  # not yet written
        self._is_logging = False
        self._flushed = 0
        self._next_flush = 0.0

    def __enter__(self) -> Self:
        if self.path.is_dir():
            raise IsADirectoryError(f"{self.path} is a folder; a checkpoint is a file, such as {self.path / 'run.db'}")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack, database.explained(self.path):
            self._lock(stack)
            self._connection = stack.enter_context(closing(database.connect(self.path, "rwc")))
            # Reading first lets SQLite undo a creation that was cut off.
            self._connection.execute("PRAGMA schema_version")
            self.is_new = database.is_blank(self.path)
            if not self.is_new:
                database.check_format(self._connection)
                database.check_whole(self._connection, self.path)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_logging:
            # Leave a plain file, which opens in a read-only folder too. A reader may prevent that, harmlessly.
            with suppress(sqlite3.Error):
                self._connection.execute("PRAGMA busy_timeout = 0")
                self._connection.execute("PRAGMA journal_mode = DELETE")
        self._cleanup.close()

    def _lock(self, stack: ExitStack) -> None:
        """SQLite's lock on a side file works on every system, dies with its process and is not inherited by forks."""
        path = Path(f"{self.path.resolve()}-lock")
        lock = stack.enter_context(closing(database.connect(path, "rwc")))
        try:
            lock.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise CheckpointError("another search is writing to it. Wait for that one, or give another path") from None

        @stack.callback
        def unlock() -> None:
            lock.close()
            with suppress(OSError):
                path.unlink()

    def read(self) -> SearchState[Any]:
        """The stored state, with users' own classes. Later writes continue it."""
        with database.explained(self.path):
            state = read_state(self._connection, self.path, codec.Decoder("resume", self._allow_pickle))
        self._continue_from(state, state.length, state.size)
        return state

    def follow(self, state: SearchState[Any]) -> bool:
        """Whether `state` has every stored trial. Unless it also continues them, the next write replaces the file's."""
        if self.is_new:
            return True
        execute = self._connection.execute
        with database.explained(self.path):
            length, nodes = execute("SELECT finished, nodes FROM progress").fetchone()
            last = execute("SELECT trial_id, completed FROM finished WHERE position = ?", (length - 1,)).fetchall()
            running = execute("SELECT trial_id FROM running").fetchall()
        ours = [(record.trial_id, record.completed) for record in state.finished(length - 1)[:1]] if length else []
        if ours != last or not all(state.find(trial_id) for (trial_id,) in running):
            return False
        # The counts differ where the file has only the text of a state that could not be stored.
        if nodes == state.size - sum(record.status == "COMPLETE" for record in state.finished(length)):
            self._continue_from(state, length, nodes)
        return True

    def _continue_from(self, state: SearchState[Any], length: int, nodes: int) -> None:
        self._length, self._nodes = length, nodes
        self._node_of = {id(answer): node for node, (answer, _) in enumerate(state.ledger.pair[:nodes])}

    def write(self, state: SearchState[Any], keep_going: bool = True) -> None:
        """Bring the file up to `state`, or raise and leave it as it was.

        With `keep_going`, a state that cannot be stored is kept as text on a failed trial, and noted in `unstorable`.
        """
        for record in state.finished(self._length + len(self._rows)):
            self._rows.append(self._row(self._length + len(self._rows), record, keep_going))
        connection = self._connection
        try:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                if self._running is None:
                    self._write_header(state)
                written = self._running or set()
                connection.executemany("INSERT INTO finished VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", self._rows)
                connection.executemany(
                    "DELETE FROM running WHERE trial_id = ?", [(gone,) for gone in written.difference(state.running)]
                )
                started = sorted(state.running.keys() - written)
                connection.executemany("INSERT INTO running VALUES (?,?,?,?)", [state.running[i][:4] for i in started])
                connection.execute(
                    "UPDATE progress SET asked = ?, finished = ?, nodes = ?, plan = ?",
                    (state.asked, state.length, self._nodes, json.dumps(state.plan)),
                )
        except sqlite3.Error as error:
            raise OSError(f"cannot write {self.path}: {error}. Check the free space on its disk") from error
        self._length, self._running, self.is_new = state.length, set(state.running), False
        self._rows.clear()
        self.flush()

    def flush(self) -> None:
        """Move the log's results to the disk and into the main file, unless that was done a moment ago.

        A write alone survives a kill; this makes it survive a power cut. It takes at most a twentieth of the time.
        """
        start = monotonic()
        if self._is_logging and self._flushed < self._length and start >= self._next_flush:
            with suppress(sqlite3.Error):  # on a full disk the log still has them, and the next write says so
                _, logged, moved = self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()[0]
                if moved == logged:  # a reader can hold some back
                    self._flushed = self._length
            self._next_flush = start + min(1.0, 20 * (monotonic() - start))

    def start_logging(self) -> None:
        """Switch to SQLite's write-ahead log, with which many small writes are quick and readers never block them."""
        with database.explained(self.path):
            self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        self._is_logging = True

    def _write_header(self, state: SearchState[Any]) -> None:
        execute, header = self._connection.execute, state.ledger.header._asdict()
        root_state = codec.encode(header.pop("root_state"), self._allow_pickle)
        if self.is_new:
            execute(f"PRAGMA application_id = {database.APPLICATION_ID}")
            execute(f"PRAGMA user_version = {database.FORMAT_VERSION}")
            for table in database.TABLES:
                execute(table)
            execute("INSERT INTO progress VALUES (0, 0, 0, '[]')")
        execute("DELETE FROM search")
        execute("DELETE FROM running")
        execute("DELETE FROM finished WHERE position >= ?", (self._length,))
        execute("INSERT INTO search VALUES (?, ?)", (json.dumps(header), root_state))

    def _row(self, position: int, record: Record, keep_going: bool) -> tuple[Any, ...]:
        try:
            payload = codec.encode(record.payload, self._allow_pickle, self._node_of)
        except UnstorableError as error:
            payload = codec.encode(codec.preview(record.payload))
            if record.score is not None:
                if not keep_going:
                    raise
                self.unstorable = self.unstorable or error
                record = record._replace(status="FAILED", score=None, error=f"scored {record.score}, but {error}")
        if record.status == "COMPLETE":
            self._node_of[id(record.payload)] = self._nodes
            self._nodes += 1
        error_text = record.error and record.error.encode("utf-8", "backslashreplace").decode()
        return position, *record[:6], payload, record.score, record.cost, record.terminal, error_text
