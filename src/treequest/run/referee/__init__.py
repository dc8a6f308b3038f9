"""Which answer of a search to evaluate next, and which to return."""

from treequest.run.referee.referee import Referee
from treequest.run.referee.terms import Look, Terms

__all__ = ["Look", "Referee", "Terms"]
