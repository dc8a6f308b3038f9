"""Improving files against a command that scores them: what `treequest improve` does."""

from treequest.improve.edits import apply_edits
from treequest.improve.replies import EditError

__all__ = ["EditError", "apply_edits"]
