"""PDF, SVG, PNG and JPEG, drawn by Graphviz."""

import textwrap
from html import escape
from typing import Any

from treequest.common.extras import require
from treequest.common.wording import printable
from treequest.vis.diagram import DEFAULT_MAX_NODES, Box, Diagram
from treequest.vis.scale import BEST_PATH_COLOR, ColorMap, text_color
from treequest.vis.snapshot import VisualizationSnapshot
from treequest.vis.text import describe

MAX_DRAWN = 10_000
_MAX_TEXT = 1_000  # dot cannot read a run of text over 16 KB
_GREY = "#5b6472"
_INSTALL_DOT = (
    "Graphviz's `dot` program is not on PATH. Install it with `apt install graphviz`, `brew install graphviz`, "
    '`winget install graphviz` or `conda install graphviz`, or use format="html", which needs nothing'
)


def draw(image_format: str, graph: Any) -> bytes:
    """Run dot through pipes, so that it writes no file."""
    graphviz = require("graphviz", "vis")
    if image_format in ("png", "jpg", "jpeg"):
        graph = graph.copy()
        graph.attr(dpi="144", size="100,100")  # a bitmap's side must stay under 32,767 pixels
    try:
        image: bytes = graph.pipe(format=image_format, quiet=True)
    except graphviz.ExecutableNotFound as error:
        raise FileNotFoundError(_INSTALL_DOT) from error
    except graphviz.CalledProcessError as error:
        raise OSError(f"Graphviz could not draw the tree: {error.stderr.decode(errors='replace').strip()}") from error
    return image


def digraph(
    snapshot: VisualizationSnapshot,
    *,
    title: str | None = None,
    show_scores: bool = True,
    max_label_length: int = 28,
    color_map: ColorMap = None,
    max_nodes: int | None = DEFAULT_MAX_NODES,
) -> Any:
    """The picture as a `graphviz.Digraph`."""
    graphviz = require("graphviz", "vis")
    diagram = Diagram(snapshot, max_nodes, min(max_label_length, _MAX_TEXT), color_map)
    if len(diagram.boxes) > MAX_DRAWN:
        raise ValueError(
            f"{len(diagram.boxes):,} nodes are more than the {MAX_DRAWN:,} that one picture can hold; "
            'pass a lower max_nodes, or use format="html"'
        )
    font = {"fontname": "Helvetica", "fontsize": "10"}
    graph = graphviz.Digraph(
        graph_attr={
            **font,
            "label": _caption(diagram, snapshot, title),
            "labelloc": "t",
            "labeljust": "c" if diagram.downwards else "l",
            "splines": "false",
            "rankdir": "TB" if diagram.downwards else "LR",
            "ordering": "out",
            "nodesep": "0.1",
            "ranksep": "0.35" if diagram.downwards else "0.8",
            "pad": "0.3",
            "size": "199,199",  # inches: the largest page that PDF readers open
        },
        node_attr={**font, "shape": "plain"},
        edge_attr={"color": "#a3abb8", "arrowhead": "none"},
    )
    if len(diagram.boxes) > 500:
        graph.attr(nslimit="0.2")  # polishing the positions of thousands of nodes takes dot most of a minute
    graph.edge_attr.update(zip(("tailport", "headport"), "sn" if diagram.downwards else "ew", strict=True))
    # Boxes of one width line up in columns, and no edge crosses one.
    score_width = 10 + 8 * max(len(box.score) for box in diagram.boxes) * show_scores
    text_width = 10 + max(
        max(5.5 * len(box.label), 5 * len(_heading(box)), 5 * len(_footing(box))) for box in diagram.boxes
    )
    for box in diagram.boxes:
        graph.node(box.name, _box_label(box, show_scores, score_width, round(text_width)))
        if box.parent:
            style = {"color": BEST_PATH_COLOR, "penwidth": "2.5"} if box.on_best_path else {}
            if box.skipped:
                style["style"] = "dashed"
            graph.edge(box.parent, box.name, **style)
    return graph


def _text(text: str, size: int = 10, color: str = "#1c2330", bold: bool = False) -> str:
    # Graphviz expands \N and its kin even in HTML-like labels, and refuses an empty element.
    escaped = escape(text).replace("\\", "\\\\") or " "
    return f'<font point-size="{size}" color="{color}">{f"<b>{escaped}</b>" if bold else escaped}</font>'


def _heading(box: Box) -> str:
    return " · ".join(filter(None, [box.heading, box.action, box.mark]))


def _footing(box: Box) -> str:
    return " · ".join(filter(None, [box.skipped and f"after {box.skipped}", box.folded]))


def _box_label(box: Box, show_scores: bool, score_width: int, text_width: int) -> str:
    lines = [_text(_heading(box), 8, BEST_PATH_COLOR if box.mark else _GREY, bold=not box.parent)]
    lines += [f'<font face="Courier">{_text(box.label, 9)}</font>'] if box.label else []
    lines += [_text(_footing(box), 8, _GREY)] if _footing(box) else []
    body = "".join(f'{line}<br align="left"/>' for line in lines)
    cells = f'<td bgcolor="{box.color}">{body}</td>'
    if box.parent or box.score:
        score = _text(box.score if show_scores else "", 11, text_color(box.color), bold=True)
        cells = f'<td bgcolor="{box.color}" width="{score_width}">{score}</td>'
        cells += f'<td align="left" width="{text_width}">{body}</td>'
    border = f'border="2" color="{BEST_PATH_COLOR}"' if box.on_best_path else 'border="1" color="#c4cad4"'
    return f'<<table {border} cellborder="0" cellspacing="0" cellpadding="4" bgcolor="white"><tr>{cells}</tr></table>>'


def _caption(diagram: Diagram, snapshot: VisualizationSnapshot, title: str | None) -> str:
    """The title, a summary and the legend."""
    facts = [snapshot.summary()]
    if len(diagram.boxes) < len(snapshot.nodes):
        facts.append(f"{len(diagram.boxes) - 1:,} drawn, the rest folded")
    rows = [_text(printable(describe(title))[:_MAX_TEXT], 16, bold=True)] if title else []
    rows.append(_text(printable(" · ".join(facts)), 10, _GREY))
    scale = diagram.scale
    findings = " · ".join(snapshot.result.findings(scale.format, snapshot.score_unit))
    rows += map(_text, textwrap.wrap(findings, 120))
    keys = ""
    if diagram.has_scores:
        ramp = "".join(f'<td bgcolor="{color}" width="7"></td>' for color in scale.legend(18))
        keys += (
            f"<td>{_text(f'score  {scale.low:{scale.format}} ', 9, _GREY)}</td>{ramp}"
            f"<td>{_text(f' {scale.high:{scale.format}}', 9, _GREY)}</td>"
        )
    if snapshot.result.best_node not in (None, -1):
        goal = "the output" if snapshot.is_thoughts else "the best node"
        keys += (
            f'<td width="20"></td><td bgcolor="{BEST_PATH_COLOR}" width="20" height="3" fixedsize="true"></td>'
            f'<td align="left">{_text(f" path to {goal}, #{snapshot.result.best_node}", 9, _GREY)}</td>'
        )
    if keys:
        rows.append(f'<table border="0" cellspacing="0" cellpadding="0" align="left"><tr>{keys}</tr></table>')
    cells = "".join(f'<tr><td align="left">{row}</td></tr>' for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="3">{cells}<tr><td height="8"></td></tr></table>>'
