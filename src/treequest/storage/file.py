"""A checkpoint's file in the hands of its one writer: migrating it, committing to it, and leaving it whole."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from time import monotonic

from treequest.storage import copying, database, locks, stamps
from treequest.storage.errors import CheckpointError

logger = logging.getLogger("treequest")

_WAIT_FOR_READERS = 1000  # milliseconds


class CheckpointFile:
    """Until the first `transaction` or `start_logging`, `connection` can only read, and is None for an empty file."""

    def __init__(self, path: Path) -> None:
        database.refuse_folder(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._is_writable = self._is_logging = self._is_behind = False
        self._next_flush = 0.0
        with ExitStack() as stack, database.explained(path):
            stack.enter_context(locks.writing(path))
            self.connection = stack.enter_context(database.reading(path, is_writer=True))
            self._is_old = self.connection is not None and database.version(self.connection) == 1
            self._cleanup = stack.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._writable()
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                stamps.stamp(connection)
                yield connection
        except sqlite3.Error as error:
            raise OSError(f"cannot write {self.path}: {error}. Check the free space on its disk") from error

    def start_logging(self) -> None:
        """Switch to SQLite's write-ahead log, with which many small writes are quick and readers never block them."""
        if self._is_logging:
            return
        with database.explained(self.path):
            connection = self._writable()
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; SELECT * FROM file")
        self._is_logging = True
        index = locks.beside(self.path, "shm")
        if index.exists():  # not where the file system cannot have a log
            handles = [self._handles.enter_context(locks.opened(file)) for file in (self.path, index)]
            self._cleanup.enter_context(locks.doubled(*handles))

    def flush(self, has_news: bool = False) -> None:
        """Move the log's results to the disk and into the main file, unless that was done a moment ago.

        A write alone survives a kill; this makes it survive a power cut. It takes at most a twentieth of the time.
        """
        start = monotonic()
        self._is_behind |= has_news
        if self._is_logging and self._is_behind and start >= self._next_flush:
            with suppress(sqlite3.Error):  # on a full disk the log still has them, and the next write says so
                self._is_behind = not _move_log(self._writable(), "PASSIVE")
            self._next_flush = start + min(1.0, 20 * (monotonic() - start))

    def _writable(self) -> sqlite3.Connection:
        if self._is_writable and self.connection is not None:
            return self.connection
        if self.connection is not None:
            self.connection.close()
        self._set_foreign_log_aside()
        if self._is_old:
            self._migrate()
            self._is_old = False
        # Closing a handle ends SQLite's locks, so these outlive the connection.
        self._handles = self._cleanup.enter_context(ExitStack())
        connection = self.connection = self._cleanup.enter_context(closing(database.connect(self.path, "rwc")))
        self._cleanup.callback(self._leave_whole, connection)
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if not version:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                database.create_tables(connection)
        elif version < database.FORMAT_VERSION:  # format 2 has the same tables, and fewer fields in their JSON
            connection.execute(f"PRAGMA user_version = {database.FORMAT_VERSION}")
        self._is_writable = True
        return connection

    def _set_foreign_log_aside(self) -> None:
        if not database.is_blank(self.path) and stamps.has_foreign_log(self.path):
            log = locks.beside(self.path, "wal")
            aside = log.replace(locks.beside(self.path, "wal-old"))
            locks.beside(self.path, "shm").unlink(missing_ok=True)
            logger.warning("%s was left by another version of %s, so it is now %s.", log, self.path.name, aside.name)

    def _migrate(self) -> None:
        # The old file's log would not fit the new one, and an earlier release may still be writing to it.
        with closing(database.connect(self.path, "rw")) as old:
            old.execute(f"PRAGMA busy_timeout = {_WAIT_FOR_READERS}")
            try:
                old.executescript(
                    "SELECT * FROM search; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT; "
                    "PRAGMA journal_mode = DELETE"
                )
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                raise CheckpointError(
                    f"cannot move {self.path} to the new format while another program has it open. End that first"
                ) from None
        with database.reading(self.path, is_writer=True) as source:
            assert source is not None
            copying.replace(self.path, source)

    def _leave_whole(self, connection: sqlite3.Connection) -> None:
        """Leave a plain file that holds everything, and that opens in a read-only folder too."""
        with suppress(sqlite3.Error, OSError):  # on a full disk the log stays, and nothing is lost
            connection.execute(f"PRAGMA busy_timeout = {_WAIT_FOR_READERS}")
            if _move_log(connection, "TRUNCATE"):
                connection.execute("PRAGMA busy_timeout = 0")
                connection.execute("PRAGMA journal_mode = DELETE")  # a reader may prevent that, harmlessly
            else:  # a reader holds on to an earlier moment, so it keeps the old file
                copying.replace(self.path, connection)


def _move_log(connection: sqlite3.Connection, mode: str) -> bool:
    """Whether the main file now has all that the log has. A reader can hold some back."""
    _, logged, moved = connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()[0]
    return bool(moved == logged)
