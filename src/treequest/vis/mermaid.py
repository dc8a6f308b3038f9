"""Mermaid flowcharts, bare or in a Markdown fence."""

import re

from treequest.common import checks
from treequest.vis.diagram import DEFAULT_MAX_NODES, Diagram
from treequest.vis.scale import BEST_PATH_COLOR, ColorMap, text_color
from treequest.vis.snapshot import VisualizationSnapshot

THEMES = ("default", "base", "dark", "forest", "neutral")
_LABEL_LENGTH = 40
# Mermaid reads HTML, Markdown, KaTeX and icon names in a label, so all punctuation that could start one is encoded.
# So is the space in "direction TB", which its lexer takes for a statement even inside quotes.
_SPECIAL = re.compile(r"[^\w ,.+=/?…·-]|[_ﬂ]|(?<=direction) ")
# These it acts on even after decoding, so an invisible word joiner breaks them up.
_ACTIVE_PAIR = re.compile(r"\\(?=n)|\$(?=\$)|:(?=fa-)")


def to_mermaid(
    is_fenced: bool,
    snapshot: VisualizationSnapshot,
    *,
    theme: str | None = None,
    max_nodes: int | None = DEFAULT_MAX_NODES,
    color_map: ColorMap = None,
) -> bytes:
    theme = checks.one_of("default" if theme == "light" else theme, "theme", (*THEMES, None))
    diagram = Diagram(snapshot, max_nodes, _LABEL_LENGTH, color_map)
    lines = [f"%%{{init: {{'theme':'{theme}'}}}}%%"] if theme else []
    lines.append("graph TD" if diagram.downwards else "graph LR")
    for box in diagram.boxes:
        heading = " · ".join(filter(None, [box.heading, box.score, box.mark]))
        label = "<br/>".join(_escape(line) for line in (heading, box.label, box.folded) if line)
        outline = f"{BEST_PATH_COLOR},stroke-width:4px" if box.on_best_path else "#8b94a3"
        lines.append(f'    {box.name}["{label}"]')
        lines.append(f"    style {box.name} fill:{box.color},color:{text_color(box.color)},stroke:{outline}")
    edges = diagram.boxes[1:]
    for box in edges:
        label = _escape(box.skipped or box.action)
        arrow = "-.->" if box.skipped else "-->"
        lines.append(f'    {box.parent} {arrow}|"{label}"| {box.name}' if label else f"    {box.parent} --> {box.name}")
    if best_path := ",".join(str(index) for index, box in enumerate(edges) if box.on_best_path):
        lines.append(f"    linkStyle {best_path} stroke:{BEST_PATH_COLOR},stroke-width:4px")
    return "\n".join(["```mermaid", *lines, "```", ""] if is_fenced else [*lines, ""]).encode()


def _escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: f"#{ord(match[0])};", _ACTIVE_PAIR.sub("\\g<0>\u2060", text))
