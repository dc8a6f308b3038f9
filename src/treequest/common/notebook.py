"""How states and results show in a notebook. The package plugs the viewer in, so that they need not know it."""

from collections.abc import Callable
from typing import Any, ClassVar

# A notebook stores every page that it shows; past these a thing shows as its one line.
MAX_NODES, MAX_BYTES = 2000, 5_000_000


class Displayable:
    __slots__ = ()

    viewer: ClassVar[Callable[[Any], str]]

    def _page(self, nodes: int) -> str | None:
        if not 0 < nodes <= MAX_NODES:
            return None
        page = Displayable.viewer(self)
        return page if len(page) <= MAX_BYTES else None
