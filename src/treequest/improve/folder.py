"""The output folder, which belongs to one job: its files and its score."""

import json
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from treequest.common.atomic_write import write_atomically
from treequest.improve.project import Files
from treequest.improve.setup import Setup
from treequest.state import ROOT, SearchState
from treequest.storage import load


class OutputFolder:
    """Each time that an answer is applied, the job goes on as a new search from it. The earlier ones are kept."""

    def __init__(self, path: Path) -> None:
        self.path, self.checkpoint = path, path / "search.db"
        names = sorted(one.name for one in path.iterdir()) if path.exists() else []
        has_search = any(re.fullmatch(r"search(-\d+)?\.db", name) for name in names)
        if foreign := [
            name for name in names if not (has_search or name.startswith(".")) and not name.startswith("search.db-")
        ]:
            raise ValueError(
                f"{path} holds files that are not a search's, such as {foreign[0]}. Give another --output."
            )
        self.earlier: list[SearchState[Files]] = []
        while (path / f"search-{len(self.earlier) + 1}.db").exists():
            self.earlier.append(load(path / f"search-{len(self.earlier) + 1}.db"))
        self.latest: SearchState[Files] | None = load(self.checkpoint) if self.checkpoint.exists() else None

    @property
    def first_files(self) -> Files | None:
        searches = [*self.earlier, *filter(None, [self.latest])]
        start = searches[0].ledger.header.root_state if searches else None
        return start if isinstance(start, dict) else None

    @property
    def last_goal(self) -> Any:
        """That of the run which made the last call; Ellipsis if it is not known."""
        with suppress(OSError, ValueError):
            return json.loads((self.path / "result.json").read_bytes()).get("goal", ...)
        return ...

    def is_applied(self, setup: Setup) -> bool:
        """Whether the files now hold an answer of the latest search. Raise ValueError if they are another job's."""
        if self.latest is None:
            return False
        header, measured = self.latest.ledger.header, score_label(self.latest.feedback_of(ROOT))[0]
        name = setup.score_name or ("time" if setup.fastest else "failing tests")
        if measured not in (None, name) or header.minimize == bool(setup.maximize):
            was = f"{'lower' if header.minimize else 'raise'} `{measured or name}`"
            raise ValueError(f"{self.path} holds another job, which was to {was}. Give another --output.")
        if header.root_state == setup.original:
            answers = (files for files, score in self.latest.pairs() if math.isfinite(score))
            if fault := next(filter(None, map(setup.scope.fault, answers)), None):
                raise ValueError(f"{self.path} holds another job, in which {fault} Give another --output.")
            return False
        if any(files == setup.original for files, _ in self.latest.pairs()):
            return True
        before = header.root_state if isinstance(header.root_state, dict) else {}
        changed = sorted({name for name, _ in before.items() ^ setup.original.items()})
        raise ValueError(
            f"The files have changed since the search in {self.path} began: {', '.join(changed[:5])}. "
            "To start from them as they are now, give another --output, or remove that folder."
        )

    def set_aside(self) -> None:
        """Keep the latest search under a number, with the patch that was applied."""
        assert self.latest is not None
        number = len(self.earlier) + 1
        for name, kept in [
            ("best.patch", f"applied-{number}.patch"),
            ("search.html", f"search-{number}.html"),
            ("search.db-wal", f"search-{number}.db-wal"),
            ("search.db", f"search-{number}.db"),
        ]:
            with suppress(FileNotFoundError):
                (self.path / name).replace(self.path / kept)
        self.earlier.append(self.latest)
        self.latest = None

    def create(self) -> None:
        if not self.path.exists():
            write_atomically(self.path / ".gitignore", b"*\n")


def score_label(feedback: str | None) -> tuple[str | None, str]:
    """The name and the unit of a score, from the line that the evaluator puts first."""
    found = re.match(r"(?!\$ )(.+) = [-+\d]\S*(?: (\S+))?(?:\n|$)", feedback or "")
    return (found[1], found[2] or "") if found else (None, "")
