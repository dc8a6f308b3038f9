"""What the runner and a referee tell each other."""

from collections.abc import Callable
from typing import NamedTuple

from treequest.state.entries import Purpose
from treequest.types import NodeId


class Look(NamedTuple):
    node: NodeId
    purpose: Purpose


class RefereeSettings(NamedTuple):
    """What a referee is told of its search."""

    has_start: bool
    has_holdout: bool
    can_evaluate: Callable[[NodeId], bool]  # False where the generator gave the score
    target: float | None
    rescores: float | None  # None unless the user gave it
    is_resumed: bool
