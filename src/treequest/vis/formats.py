"""The formats, and the two ways to ask for a picture: as a file, or in a notebook's cell."""

import html
import inspect
import os
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from treequest.common import checks
from treequest.common.atomic_write import write_atomically
from treequest.vis.answers import StateFormatter
from treequest.vis.building import build_snapshot, plain_annotations
from treequest.vis.dot import digraph, draw
from treequest.vis.exports import as_json, as_yaml, export
from treequest.vis.mermaid import to_mermaid
from treequest.vis.page import to_html
from treequest.vis.snapshot import VisualizationSnapshot
from treequest.vis.sources import find_searches
from treequest.vis.study import StudySnapshot


class Format(NamedTuple):
    suffix: str
    convert: Callable[..., Any]  # takes a snapshot and the options
    takes_study: bool = False
    encode: Callable[[Any], bytes] = bytes


FORMATS = {
    "html": Format(".html", to_html, takes_study=True),
    **{name: Format(f".{name}", digraph, encode=partial(draw, name)) for name in ("pdf", "svg", "png", "jpg", "jpeg")},
    "json": Format(".json", partial(export, as_json), takes_study=True),
    "yaml": Format(".yaml", partial(export, as_yaml), takes_study=True),
    "mermaid": Format(".mermaid", partial(to_mermaid, False)),
    "md": Format(".md", partial(to_mermaid, True)),
    "markdown": Format(".md", partial(to_mermaid, True)),
}


def render(
    search_tree: Any,
    output_basename: str | os.PathLike[str],
    *,
    format: str | None = None,
    state_formatter: StateFormatter | None = None,
    annotations: Mapping[str, Any] | None = None,
    problem: str | None = None,
    **options: Any,
) -> Path:
    """Write a picture of a search or a study, and return its path.

    Args:
        search_tree: A search state, the result of `tq.search` or `tq.search_many`, a checkpoint's path or a snapshot.
        output_basename: The file, with or without its suffix, or a folder for a time-stamped file.
        format: html, pdf, svg, png, jpg, jpeg, json, yaml, mermaid, md or markdown. By default the suffix, or html.
        state_formatter: Turns a state into text; for html, into HTML, which can neither run nor fetch anything.
        annotations: Notes on the search, for the page and the exports' metadata.
        problem: The name of the one problem of a study to draw.
        options: Those of the format; docs/pictures.md lists them.
    """
    name = format_for(output_basename) if format is None else str(format).lower().removeprefix(".")
    checks.one_of(name, "format", FORMATS)
    path = output_path(output_basename, FORMATS[name].suffix, search_tree)
    write_atomically(path, _convert(search_tree, name, state_formatter, annotations, problem, **options))
    return path


def format_for(output: str | os.PathLike[str]) -> str:
    suffix = Path(output).suffix.lower().removeprefix(".")
    return suffix if suffix in FORMATS else "html"


def output_path(basename: str | os.PathLike[str], suffix: str, source: object) -> Path:
    path = Path(basename).expanduser()
    if path.is_dir() or os.fspath(basename).endswith(("/", os.sep)):
        # Windows' clock can stand still for 16 ms, and a picture takes less.
        stamps = (datetime.now() + timedelta(microseconds=later) for later in count())
        paths = (path / f"treequest_{stamp:%Y%m%d_%H%M%S_%f}{suffix}" for stamp in stamps)
        return next(unused for unused in paths if not unused.exists())
    path = path if path.suffix.lower() == suffix else path.with_name(path.name + suffix)
    if isinstance(source, str | os.PathLike) and path.exists() and path.samefile(source):
        raise ValueError(f"{path} is the checkpoint itself; choose another name for the picture")
    return path


def notebook_html(search_tree: Any, *, height: int = 680, **options: Any) -> str:
    """The viewer as an HTML fragment for a notebook's cell, in a frame that cannot reach the notebook.

    It takes what `render` takes for the html format.
    """
    page = _convert(search_tree, "html", **options).decode()
    style = f"width:100%;height:{int(height)}px;border:1px solid #8884;border-radius:6px;box-sizing:border-box"
    sandbox = "allow-scripts allow-downloads"
    return f'<iframe title="Search tree" sandbox="{sandbox}" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def _convert(
    source: Any,
    name: str,
    /,
    state_formatter: StateFormatter | None = None,
    annotations: Mapping[str, Any] | None = None,
    problem: str | None = None,
    **options: Any,
) -> bytes:
    format, known = FORMATS[name], list(inspect.signature(FORMATS[name].convert).parameters)[1:]
    if unknown := [option for option in options if option not in known]:
        raise TypeError(f"the {name} format has no option {unknown[0]!r}; its options are {', '.join(known)}")
    if isinstance(source, VisualizationSnapshot):
        if state_formatter or annotations or problem:
            raise ValueError("give state_formatter, annotations and problem to build_snapshot, not with its snapshot")
    elif (searches := find_searches(source)).is_study and problem is None and format.takes_study:
        source = StudySnapshot(searches, state_formatter, plain_annotations(annotations))
    else:
        metrics = options.get("include_algo_metrics", "include_algo_metrics" in known)
        source = build_snapshot(searches, state_formatter, annotations, include_algo_metrics=metrics, problem=problem)
    return format.encode(format.convert(source, **options))
