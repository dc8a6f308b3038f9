"""Checkpoints: a search in one SQLite file. docs/checkpoints.md describes the format."""

from treequest.storage.classes import StandIn
from treequest.storage.errors import CheckpointError, UnstorableError
from treequest.storage.reader import load, load_for_viewing, salvage
from treequest.storage.writer import save

__all__ = ["CheckpointError", "StandIn", "UnstorableError", "load", "load_for_viewing", "salvage", "save"]
