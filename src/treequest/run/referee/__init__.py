"""Which answer of a search to evaluate next, and which to return."""

from treequest.run.referee.interface import Look, RefereeSettings
from treequest.run.referee.referee import Referee

__all__ = ["Look", "Referee", "RefereeSettings"]
