"""The tree, at the path that TreeQuest programs import."""

from treequest.state.tree import Node, Tree

__all__ = ["Node", "Tree"]
