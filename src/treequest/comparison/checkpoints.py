"""A comparison's folder, with one checkpoint for each algorithm, and each algorithm's share of the money."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from treequest.algos.base import Algorithm
from treequest.storage import CheckpointError, Follower


class ComparisonFolder:
    """Refuses, before anything is paid for, a folder that could not give a fair comparison within `max_cost`."""

    def __init__(
        self, folder: str | os.PathLike[str] | None, algos: Mapping[str, Algorithm[Any]], max_cost: float
    ) -> None:
        self.paths: dict[str, Path] = {}
        self.spent = dict.fromkeys(algos, 0.0)
        self._max_cost = max_cost
        self._spent_by_others = 0.0  # algorithms that are in the folder, and left out of this run
        if folder is not None:
            self._read(Path(folder).expanduser(), algos)

    @property
    def share(self) -> float:
        return (self._max_cost - self._spent_by_others) / len(self.spent)

    def limit_of(self, name: str) -> float:
        """Its share, less whatever the others' last calls took beyond theirs, if nobody has left that over."""
        left = self._max_cost - self._spent_by_others - math.fsum(self.spent.values())
        return min(self.share, self.spent[name] + max(left, 0.0))

    def _read(self, folder: Path, algos: Mapping[str, Algorithm[Any]]) -> None:
        if folder.exists() and not folder.is_dir():
            raise CheckpointError(f"{folder} is a file, and a comparison's checkpoint is a folder: give another path")
        self.paths = {name: folder / f"{quote(name, safe=' +=,()')}.db" for name in algos}
        limits = {}
        for name, path in self.paths.items():
            stored = _stored(path)
            self.spent[name] = _cost(stored)
            limits[name] = stored.runs[-1].limits.get("max_cost", math.inf) if stored.runs else math.inf
            for state in stored.states.values():
                _check_algorithm(path, algos[name], state.algorithm, state.ledger.header.settings)
                break
        if self._max_cost == math.inf:
            return
        ours = [path for path in self.paths.values() if path.exists()]
        others = [path for path in sorted(folder.glob("*.db")) if not any(map(path.samefile, ours))]
        self._spent_by_others = math.fsum(_cost(_stored(path)) for path in others)
        # One whose last call passed this very share has not had more than the rest will.
        ahead = [min(spent, limits[name]) for name, spent in self.spent.items()]
        if max(ahead) > self.share * (1 + 1e-9) or self.share <= 0:
            needed = self._spent_by_others + len(algos) * max(ahead)
            spent = {path.name: round(_cost(_stored(path)), 6) for path in (*ours, *others)}
            raise ValueError(
                f"max_cost={self._max_cost:g} is for the whole comparison, and cannot give its {len(algos)} algorithms "
                f"equal shares after what {folder} has spent: {spent}. "
                f"Raise it to {needed:.11g} or more, or give another folder"
            )


def _stored(path: Path) -> Follower:
    follower = Follower(path)
    follower.refresh()
    return follower


def _cost(stored: Follower) -> float:
    return math.fsum(state.cost for state in stored.states.values())


def _check_algorithm(path: Path, algo: Algorithm[Any], kind: str, settings: Mapping[str, Any]) -> None:
    """A search may be resumed under other settings; here that would put one algorithm's results under another."""
    stored, given = (json.dumps(each, sort_keys=True, default=str) for each in (settings, algo.settings()))
    if (kind, stored) != (type(algo).__name__, given):
        raise CheckpointError(
            f"{path} holds a search by {kind} with the settings {stored}, not by {algo!r}: give this one another name"
        )
