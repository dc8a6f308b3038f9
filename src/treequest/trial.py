"""Trials, at the path that TreeQuest programs import."""

from treequest.state.trials import Trial, TrialStatus, TrialStore
from treequest.types import NodeId, TrialId

__all__ = ["NodeId", "Trial", "TrialId", "TrialStatus", "TrialStore"]
