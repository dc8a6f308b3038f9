"""Checkpoints: any number of searches in one SQLite file. docs/formats.md describes the format."""

from treequest.storage.classes import StandIn
from treequest.storage.copying import copy, salvage
from treequest.storage.errors import CheckpointError, UnstorableError
from treequest.storage.follower import Follower, RunRecord
from treequest.storage.reader import load, load_for_viewing, problems
from treequest.storage.writer import save

__all__ = [
    "CheckpointError",
    "Follower",
    "RunRecord",
    "StandIn",
    "UnstorableError",
    "copy",
    "load",
    "load_for_viewing",
    "problems",
    "salvage",
    "save",
]
