"""The classes of the states in the stored files. Those files name this module, so they stay here."""

from dataclasses import dataclass, field


@dataclass
class Draft:
    text: str
    parent: "Draft | None" = None
    api_key: str = field(default="sk-hidden", repr=False)


class Plain:
    def __init__(self, text):
        self.text = text


def extended(parent):
    """A generator for other processes, which must be able to import it."""
    number = int(parent.text) + 1
    return Draft(str(number), parent), 1 - 1 / number


def answers():
    """Every form that a state has in a file."""
    shared, first = [1], Draft("first")
    lines = [f"line {number} of a long list" for number in range(300)]
    return [
        first,
        Draft("second", first),
        {"pair": (shared, shared), "data": bytes(range(256)) * 20, "buffer": bytearray(b"ab"), "huge": 2**70},
        {"lines": lines, "equal": list(lines), "text": "\n".join(lines), "table": dict.fromkeys(lines)},
        Plain("pickled"),
    ]
