"""Pictures of a search: an interactive page, Graphviz images, Mermaid, JSON and YAML."""

from treequest.vis.building import build_snapshot
from treequest.vis.formats import notebook_html, render
from treequest.vis.scores import ResultSnapshot
from treequest.vis.snapshot import EdgeSnapshot, EvaluationSnapshot, NodeSnapshot, TrialSnapshot, VisualizationSnapshot

__all__ = [
    "EdgeSnapshot",
    "EvaluationSnapshot",
    "NodeSnapshot",
    "ResultSnapshot",
    "TrialSnapshot",
    "VisualizationSnapshot",
    "build_snapshot",
    "notebook_html",
    "render",
]
