"""Where every change of a problem's state goes: to the scheduler, to the checkpoint, and then to `on_result`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from treequest.run.pool import Pool
from treequest.run.result import search_error
from treequest.state import SearchState
from treequest.storage.rows import SINGLE_SEARCH
from treequest.storage.writer import CheckpointWriter
from treequest.types import TrialId


class Journal:
    """One write serves all the commits of a turn of the loop. Problems are told by name."""

    def __init__(self, pool: Pool, writer: CheckpointWriter | None, on_result: Callable[..., object] | None) -> None:
        self.changed: dict[str, None] = {}  # the scheduler empties it
        self.finished: list[tuple[str, SearchState[Any], TrialId, float | None]] = []  # for `on_result`
        self._pool, self._writer, self._on_result = pool, writer, on_result
        self._unsaved: dict[str, SearchState[Any]] = {}
        self._saves = 0

    def note(
        self, name: str, state: SearchState[Any], finished: TrialId | None = None, score: float | None = None
    ) -> None:
        """`score` is reported in place of the `finished` trial's own."""
        self.changed[name] = None
        if self._writer is not None:
            self._unsaved[name] = state
        if finished is not None and self._on_result is not None:
            self.finished.append((name, state, finished, score))
        self._pool.on_change()

    async def saved(self) -> None:
        """Wait for the next write, if one is due."""
        if self._unsaved:
            saves = self._saves
            await self._pool.wait(self, lambda: self._saves > saves or None)

    def save(self) -> bool:
        """Whether the checkpoint, if there is one, now holds every state. If not, the run is halted."""
        writer, pool = self._writer, self._pool
        if writer is None or not self._unsaved:
            return True
        try:
            writer.write(self._unsaved)
            self._unsaved.clear()
        except OSError as error:
            pool.halt(search_error(f"{error}. This error's .result has every answer; tq.save its .state", error))
        if writer.unstorable is not None and pool.error is None:
            pool.halt(search_error(str(writer.unstorable), writer.unstorable))
        self._saves += 1
        if pool.is_waited_for(self):
            pool.notify()
        return not self._unsaved

    def flush(self) -> None:
        if self._writer is not None:
            self._writer.flush()

    def report(self, count: int) -> BaseException | None:
        """Give so many finished trials to `on_result`, in the caller's thread. Return the first that it raised."""
        finished, self.finished, raised = self.finished[:count], self.finished[count:], None
        for name, state, trial_id, score in finished:
            assert self._on_result is not None
            trial = state.trial_store.finished_trials[trial_id]
            trial = trial if score is None else replace(trial, score=score)
            try:
                self._on_result(state, trial) if name == SINGLE_SEARCH else self._on_result(name, state, trial)
            except BaseException as error:
                raised = raised or error
        return raised
