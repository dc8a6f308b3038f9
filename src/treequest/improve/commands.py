"""The user's commands, and the files that they name."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

_DOTTED = re.compile(r"\w+(\.\w+)+")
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

    @property
    def settings(self) -> dict[str, str]:
        """Those such as `TOKEN=abc`."""
        return {one[1]: one[2] for word in self.words if (one := re.fullmatch(r"(\w+)=([^$`]+)", word))}

    def paths(self, folder: Path, *, with_patterns: bool = True) -> Iterator[Path]:
        """What exists of the paths that it names or, by its program, implies."""
        dotted = [*re.findall(r"-m +([\w.]+)", self.text), *filter(_DOTTED.fullmatch, self.words)]
        modules = ["/".join(name.split(".")[:depth]) + ".py" for name in dotted for depth in (None, -1, -2)]
        modules += [f"tests/{name}.rs" for name in re.findall(r"--test[ =]+([\w-]+)", self.text)]
        implied = [name for word in self.words for name in _READ_BY.get(word, ())]
        # In `train.py test` the word is a part of the data, and not the folder of the project's tests.
        is_split = re.search(r"\.\w+ .*(?<![\w/])test(?!\S)", self.text) and any(folder.glob("test/test_*"))
        words = [word for word in self.words if not (word == "test" and is_split)]
        for word in filter(None, (*words, *modules, *implied)):
            pattern = os.path.expandvars(os.path.expanduser(word))  # noqa: PTH111
            for name in glob.glob(pattern, root_dir=folder) if "*" in word and with_patterns else [pattern]:  # noqa: PTH207
                if os.path.exists(path := os.path.normpath(folder / name)):  # noqa: PTH110
                    yield Path(path)
