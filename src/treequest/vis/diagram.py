"""What the Graphviz and Mermaid pictures share: a folded tree of labelled, coloured boxes."""

from dataclasses import dataclass

from treequest import checks
from treequest.vis.colors import NO_SCORE_COLOR, ColorMap, ScoreScale
from treequest.vis.labels import isolated, short_labels, short_names
from treequest.vis.outline import Outline
from treequest.vis.snapshot import VisualizationSnapshot
from treequest.words import counted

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
    award: str  # "best" or "output", on that one box


class Diagram:
    def __init__(
        self, snapshot: VisualizationSnapshot, max_nodes: int | None, label_length: int, color_map: ColorMap
    ) -> None:
        checks.whole_number(label_length, "max_label_length")
        outline = Outline(snapshot)
        drawn = outline.fold(max_nodes)
        self.scale = ScoreScale(outline.scores, color_map, snapshot.result.minimize)
        self.has_scores = any(score is not None for score in outline.scores)
        self.best = None if outline.best is None else outline.nodes[outline.best]
        award = "output" if snapshot.is_thoughts else "best"
        texts = snapshot.answer_texts()
        words = [texts[each.node.id + 1].main for each in drawn]
        labels = short_labels(words, [each.parent for each in drawn], label_length)
        actions = list({each.node.action_from_parent or "": None for each in drawn})
        short_actions = dict(zip(actions, short_names(actions, _ACTION_LENGTH), strict=True))
        names = ["root", *(f"n{each.node.id}" for each in drawn[1:])]
        self.boxes: list[Box] = []
        levels: list[int] = []
        for name, each, label in zip(names, drawn, labels, strict=True):
            node, is_root, score = each.node, each.parent < 0, outline.scores[each.node.id + 1]
            levels.append(0 if is_root else levels[each.parent] + 1)
            self.boxes.append(
                Box(
                    name=name,
                    parent=None if is_root else names[each.parent],
                    heading=f"#{node.id}" if not is_root else "START" if snapshot.result.has_start else "ROOT",
                    score="rejected" * node.rejected if score is None else self.scale.text(score),
                    action=isolated(short_actions[node.action_from_parent or ""]),
                    label=isolated(label),
                    folded=f"+{each.folded:,} folded" if each.folded else "",
                    skipped=counted(each.skipped, "more step") if each.skipped else "",
                    color=NO_SCORE_COLOR if score is None else self.scale.color(score),
                    on_best_path=each.on_best_path,
                    award=award if node is self.best else "",
                )
            )
        # Both programs keep siblings in the order given: the best path first, then by the best score they lead to.
        ranks = [(level, not each.on_best_path, -each.promise) for level, each in zip(levels, drawn, strict=True)]
        self.boxes = [self.boxes[index] for index in sorted(range(len(drawn)), key=ranks.__getitem__)]
        leaves = len(drawn) - len({each.parent for each in drawn[1:]})
        # Boxes are four times as wide as they are tall, so only a deep tree makes a squarer page downwards.
        self.downwards = max(levels) > max(6, 0.8 * leaves)
