"""A file as lines, with its line ends and byte order mark kept apart, since models do not write them."""

import re
from collections import Counter
from dataclasses import dataclass

_BOM = "\ufeff"


@dataclass
class Lines:
    lines: list[str]
    ends: list[str]
    bom: str
    has_final_end: bool
    usual_end: str

    @classmethod
    def of(cls, text: str) -> "Lines":
        body = text.removeprefix(_BOM)
        parts = re.split(r"(\r?\n)" if "\n" in body else r"(\r)", body)
        lines, ends = parts[::2], parts[1::2]
        usual_end = Counter(ends).most_common(1)[0][0] if ends else "\n"
        has_final_end = not lines[-1]
        return cls(
            lines=lines[:-1] if has_final_end else lines,
            ends=ends if has_final_end else [*ends, usual_end],
            bom=_BOM if text.startswith(_BOM) else "",
            has_final_end=has_final_end,
            usual_end=usual_end,
        )

    def replace(self, start: int, stop: int, new: list[str]) -> None:
        """In a file of mixed line ends, a line that stays keeps its own, and a new one takes those it replaces."""
        usual = Counter(self.ends[start:stop] or [self.usual_end]).most_common(1)[0][0]
        kept: dict[str, list[str]] = {}
        for line, end in zip(reversed(self.lines[start:stop]), reversed(self.ends[start:stop]), strict=True):
            kept.setdefault(line, []).append(end)
        new = [line.removeprefix(_BOM) for line in new[:1]] + new[1:]
        self.ends[start:stop] = [kept[line].pop() if kept.get(line) else usual for line in new]
        self.lines[start:stop] = new

    def __str__(self) -> str:
        text = "".join(line + end for line, end in zip(self.lines, self.ends, strict=True))
        return self.bom + (text if self.has_final_end or not self.lines else text.removesuffix(self.ends[-1]))


def plain(text: str) -> str:
    """The text as a model is shown it."""
    return "".join(line + "\n" for line in Lines.of(text).lines)
