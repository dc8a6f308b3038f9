"""Improving files against a command that scores them: what `treequest improve` does."""

from treequest.improve.edits import apply_edits
from treequest.improve.job import Job, problem
from treequest.improve.patch import make_patch
from treequest.improve.replies import EditError

__all__ = ["EditError", "Job", "apply_edits", "make_patch", "problem"]
