"""The user's commands, and the files that they name."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

_READ_BY = {"make": ("Makefile", "makefile", "GNUmakefile"), "npm": ("package.json",), "tox": ("tox.ini",)}


@dataclass(frozen=True)
class Command:
    flag: str
    text: str

    @cached_property
    def words(self) -> list[str]:
        """Also those within quotes, as in `hyperfine './bench 1'`."""
        words = re.findall(r"""[^\s'"`;&|()<>=:]+""", self.text)
        try:
            return list(dict.fromkeys([*shlex.split(self.text), *words]))
        except ValueError:
            return words

    def paths(self, folder: Path, *, with_patterns: bool = True) -> Iterator[Path]:
        """What exists of the paths that it names or, by its program, implies."""
        modules = [name.replace(".", "/") + ".py" for name in re.findall(r"-m +([\w.]+)", self.text)]
        implied = [name for word in self.words for name in _READ_BY.get(word, ())]
        for word in filter(None, (*self.words, *modules, *implied)):
            pattern = os.path.expandvars(os.path.expanduser(word))  # noqa: PTH111
            for name in glob.glob(pattern, root_dir=folder) if "*" in word and with_patterns else [pattern]:  # noqa: PTH207
                if os.path.exists(path := os.path.normpath(folder / name)):  # noqa: PTH110
                    yield Path(path)
