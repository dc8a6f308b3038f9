"""A picture of a bare tree, under the name that TreeQuest programs import."""

import os
from typing import Any

from treequest.algos.tree import Tree
from treequest.common.atomic_write import write_atomically
from treequest.vis.building import build_snapshot
from treequest.vis.diagram import DEFAULT_MAX_NODES
from treequest.vis.dot import digraph, draw
from treequest.vis.formats import output_path


def visualize_tree_graphviz(
    tree: Tree[Any],
    save_path: str | os.PathLike[str] | None = None,
    show_scores: bool = True,
    max_label_length: int = 20,
    title: str | None = None,
    format: str = "png",
    *,
    max_nodes: int | None = DEFAULT_MAX_NODES,
) -> Any:
    """The tree as a `graphviz.Digraph`, also drawn to `save_path` if that is given."""
    snapshot = build_snapshot(tree, include_algo_metrics=False)
    graph = digraph(
        snapshot, title=title, show_scores=show_scores, max_label_length=max_label_length, max_nodes=max_nodes
    )
    graph.format = format
    if save_path is not None:
        write_atomically(output_path(save_path, f".{graph.format}", tree), draw(graph.format, graph))
    return graph
