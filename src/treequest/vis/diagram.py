"""What the Graphviz and Mermaid pictures share: a folded tree of labelled, coloured boxes."""

from dataclasses import dataclass

from treequest.vis.colors import ROOT_COLOR, ColorMap, ScoreScale
from treequest.vis.labels import printable, short_labels
from treequest.vis.snapshot import VisualizationSnapshot
from treequest.vis.story import Story

DEFAULT_MAX_NODES = 50
_ACTION_LENGTH = 32


@dataclass(frozen=True, slots=True)
class Box:
    """One drawn node and the edge into it. Every text is one printable line, not yet escaped."""

    name: str
    parent: str | None
    heading: str
    score: str
    action: str
    label: str
    folded: str
    skipped: str
    color: str
    on_best_path: bool
    is_best: bool


class Diagram:
    def __init__(
        self, snapshot: VisualizationSnapshot, max_nodes: int | None, label_length: int, color_map: ColorMap
    ) -> None:
        if label_length < 1:
            raise ValueError(f"max_label_length is {label_length}; it must be at least 1")
        story = Story(snapshot.nodes)
        drawn = story.fold(max_nodes)
        self.scale = ScoreScale(story.scores[1:], color_map)
        self.best = story.nodes[story.best] if story.best else None
        labels = short_labels([each.node.state_repr for each in drawn], [each.parent for each in drawn], label_length)
        names = ["root", *(f"n{each.node.id}" for each in drawn[1:])]
        self.boxes: list[Box] = []
        levels: list[int] = []
        for name, each, label in zip(names, drawn, labels, strict=True):
            node, is_root = each.node, each.parent < 0
            action = printable(node.action_from_parent or "")
            levels.append(0 if is_root else levels[each.parent] + 1)
            self.boxes.append(
                Box(
                    name=name,
                    parent=None if is_root else names[each.parent],
                    heading="ROOT" if is_root else f"#{node.id}",
                    score="" if is_root else self.scale.text(node.score),
                    action=action if len(action) <= _ACTION_LENGTH else "…" + action[1 - _ACTION_LENGTH :],
                    label="" if is_root and node.state_repr == "ROOT" else label,
                    folded=f"+{each.folded:,} folded" if each.folded else "",
                    skipped=f"{each.skipped:,} more step{'s' * (each.skipped > 1)}" if each.skipped else "",
                    color=ROOT_COLOR if is_root else self.scale.color(node.score),
                    on_best_path=each.on_best_path,
                    is_best=node is self.best,
                )
            )
        # Both programs keep siblings in the order given: the best path first, then by the best score they lead to.
        ranks = [(level, not each.on_best_path, -each.promise) for level, each in zip(levels, drawn, strict=True)]
        self.boxes = [self.boxes[index] for index in sorted(range(len(drawn)), key=ranks.__getitem__)]
        leaves = len(drawn) - len({each.parent for each in drawn[1:]})
        # Boxes are four times as wide as they are tall, so only a deep tree makes a squarer page downwards.
        self.downwards = max(levels) > max(6, 0.8 * leaves)
