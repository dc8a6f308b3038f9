"""Matplotlib figures, from the `plot` extra."""

from io import BytesIO
from pathlib import Path
from typing import Any

from treequest.common.atomic_write import write_atomically
from treequest.common.extras import require

# Okabe and Ito's, which stay apart with any colour vision.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def new_figure(path: Path, size: tuple[float, float]) -> Any:
    """An empty figure of `size` inches, or an error if it could not be saved to `path`."""
    figure = require("matplotlib.figure", "plot").Figure(figsize=size, dpi=130, layout="constrained")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"Cannot draw a plot as {path.name}. End its name in .png, .svg or .pdf.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return figure


def save_figure(figure: Any, path: Path) -> None:
    content = BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower())
    write_atomically(path, content.getvalue())
