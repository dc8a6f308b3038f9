"""PDF, SVG, PNG and JPEG, drawn by Graphviz."""

from html import escape
from typing import Any

from treequest.extras import require
from treequest.vis.colors import BEST_PATH_COLOR, ColorMap, ink
from treequest.vis.diagram import DEFAULT_MAX_NODES, Box, Diagram
from treequest.vis.labels import printable
from treequest.vis.snapshot import VisualizationSnapshot
from treequest.vis.text import describe

MAX_DRAWN = 10_000
_MAX_TEXT = 1_000  # dot cannot read a run of text over 16 KB
_GREY = "#5b6472"
_INSTALL_DOT = (
    "Graphviz's `dot` program is not on PATH. Install it with `apt install graphviz`, `brew install graphviz`, "
    '`winget install graphviz` or `conda install graphviz`, or use format="html", which needs nothing'
)


def to_image(
    image_format: str,
    snapshot: VisualizationSnapshot,
    *,
    title: str | None = None,
    show_scores: bool = True,
    max_label_length: int = 28,
    color_map: ColorMap = None,
    max_nodes: int | None = DEFAULT_MAX_NODES,
) -> bytes:
    return draw(digraph(snapshot, title, show_scores, max_label_length, color_map, max_nodes), image_format)


def draw(graph: Any, image_format: str) -> bytes:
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
    title: str | None,
    show_scores: bool,
    max_label_length: int,
    color_map: ColorMap,
    max_nodes: int | None,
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
            "labeljust": "l",
            "rankdir": "TB" if diagram.downwards else "LR",
            "ordering": "out",
            "nodesep": "0.1",
            "ranksep": "0.15" if diagram.downwards else "0.3",
            "pad": "0.3",
            "size": "199,199",  # inches: the largest page that PDF readers open
        },
        node_attr={**font, "shape": "plain"},
        edge_attr={**font, "fontsize": "8", "fontcolor": _GREY, "color": "#a3abb8", "arrowhead": "none"},
    )
    if len(diagram.boxes) > 500:
        # Routing curves and polishing positions take dot a minute at 5,000 nodes.
        graph.attr(splines="line", nslimit="0.2")
    if not diagram.downwards:
        graph.edge_attr.update(tailport="e", headport="w")
    for box in diagram.boxes:
        graph.node(box.name, _box_label(box, show_scores))
        if box.parent:
            style = {"color": BEST_PATH_COLOR, "penwidth": "2.5", "weight": "8"} if box.on_best_path else {}
            if box.skipped:
                style |= {"style": "dashed", "label": f"  {box.skipped}  "}
            graph.edge(box.parent, box.name, **style)
    return graph


def _text(text: str, size: int = 10, color: str = "#1c2330", bold: bool = False) -> str:
    # Graphviz expands \N and its kin even in HTML-like labels, and refuses an empty element.
    escaped = escape(text).replace("\\", "\\\\") or " "
    return f'<font point-size="{size}" color="{color}">{f"<b>{escaped}</b>" if bold else escaped}</font>'


def _box_label(box: Box, show_scores: bool) -> str:
    heading = " · ".join(filter(None, [box.heading, box.action, "best" * box.is_best]))
    lines = [_text(heading, 8, BEST_PATH_COLOR if box.is_best else _GREY, bold=box.is_best or not box.parent)]
    lines += [_text(box.label)] if box.label else []
    lines += [_text(box.folded, 8, _GREY)] if box.folded else []
    swatch = _text(box.score if show_scores else "", 11, ink(box.color), bold=True)
    border = f'border="2" color="{BEST_PATH_COLOR}"' if box.on_best_path else 'border="1" color="#c4cad4"'
    body = "".join(f'{line}<br align="left"/>' for line in lines)
    return (
        f'<<table {border} cellborder="0" cellspacing="0" cellpadding="4" bgcolor="white">'
        f'<tr><td bgcolor="{box.color}">{swatch}</td><td align="left">{body}</td></tr></table>>'
    )


def _caption(diagram: Diagram, snapshot: VisualizationSnapshot, title: str | None) -> str:
    """The title, a summary and the legend."""
    facts = [snapshot.summary()]
    if len(diagram.boxes) < len(snapshot.nodes):
        facts.append(f"{len(diagram.boxes) - 1:,} drawn, the rest folded")
    rows = [_text(printable(describe(title))[:_MAX_TEXT], 16, bold=True)] if title else []
    rows.append(_text(printable(" · ".join(facts)), 10, _GREY))
    if diagram.best:
        scale = diagram.scale
        ramp = "".join(f'<td bgcolor="{color}" width="5"></td>' for _, color in scale.legend(24))
        rows.append(
            '<table border="0" cellspacing="0" cellpadding="0" align="left"><tr>'
            f"<td>{_text(f'score  {scale.text(scale.low)} ', 9, _GREY)}</td>{ramp}"
            f"<td>{_text(f' {scale.text(scale.high)}', 9, _GREY)}</td>"
            f'<td width="20"></td><td bgcolor="{BEST_PATH_COLOR}" width="20" height="3" fixedsize="true"></td>'
            f'<td align="left">{_text(f" path to the best node, #{diagram.best.id}", 9, _GREY)}</td></tr></table>'
        )
    cells = "".join(f'<tr><td align="left">{row}</td></tr>' for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="3">{cells}<tr><td height="8"></td></tr></table>>'
