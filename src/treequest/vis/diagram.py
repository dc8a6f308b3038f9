"""What the Graphviz and Mermaid pictures share: a folded tree of labelled, coloured boxes."""

from typing import NamedTuple

from treequest.common import checks
from treequest.common.wording import counted
from treequest.vis.labels import isolated, short_labels, short_names
from treequest.vis.outline import Outline
from treequest.vis.scale import NO_SCORE_COLOR, ColorMap, ScoreScale
from treequest.vis.snapshot import VisualizationSnapshot

DEFAULT_MAX_NODES = 50
_ACTION_LENGTH = 32


class Box(NamedTuple):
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
    mark: str  # "best", "output" or "leader"


class Diagram:
    def __init__(
        self, snapshot: VisualizationSnapshot, max_nodes: int | None, label_length: int, color_map: ColorMap
    ) -> None:
        checks.whole_number(label_length, "max_label_length")
        outline, nodes, texts = Outline(snapshot), snapshot.nodes, snapshot.answer_texts()
        above, folded = outline.fold(max_nodes)
        self.scale = ScoreScale(outline.scores, color_map, snapshot.result.minimize)
        self.has_scores = any(score is not None for score in outline.scores)
        best_path = set(outline.path_down(0)) if outline.best else {0}
        marks = {outline.leader: "leader", outline.best: "output" if snapshot.is_thoughts else "best"}
        places = {position: place for place, position in enumerate(above)}
        parents = [places.get(parent, -1) for parent in above.values()]
        labels = short_labels([texts[position].main for position in above], parents, label_length)
        actions = list({nodes[position].action_from_parent or "": None for position in above})
        short_actions = dict(zip(actions, short_names(actions, _ACTION_LENGTH), strict=True))
        levels = {-1: -1}
        for position, parent in above.items():
            levels[position] = levels[parent] + 1

        def box(position: int) -> Box:
            node, parent, score = nodes[position], above[position], outline.scores[position]
            skipped = position and node.depth - nodes[parent].depth - 1
            return Box(
                name=_name(position),
                parent=_name(parent) if position else None,
                heading=f"#{node.id}" if position else "START" if snapshot.result.has_start else "ROOT",
                score="rejected" * node.rejected if score is None else format(score, self.scale.format),
                action=isolated(short_actions[node.action_from_parent or ""]),
                label=isolated(labels[places[position]]),
                folded=f"+{folded[position]:,} folded" if folded[position] else "",
                skipped=counted(skipped, "more step") if skipped else "",
                color=NO_SCORE_COLOR if score is None else self.scale.color(score),
                on_best_path=position in best_path,
                mark=marks.get(position, ""),
            )

        # Both programs keep siblings in the order given: the best path first, then by the best score they lead to.
        ranks = {it: (levels[it], it not in best_path, -outline.signed[outline.best_below[it]]) for it in above}
        self.boxes = list(map(box, sorted(above, key=ranks.__getitem__)))
        leaves = len(above.keys() - above.values())
        # Boxes are four times as wide as they are tall, so only a deep tree makes a squarer page downwards.
        self.downwards = max(levels.values()) > max(6, 0.8 * leaves)


def _name(position: int) -> str:
    return f"n{position - 1}" if position else "root"
