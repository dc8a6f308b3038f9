"""Improving files against a command that scores them: what `treequest improve` does."""

from treequest.improve.edits import apply_edits
from treequest.improve.patch import make_patch
from treequest.improve.replies import EditError
from treequest.improve.setup import Setup, problem

__all__ = ["EditError", "Setup", "apply_edits", "make_patch", "problem"]
