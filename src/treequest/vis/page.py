"""The HTML page: one file with the viewer, its libraries and the data."""

import base64
import hashlib
import re
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from treequest import checks
from treequest.vis.bundles import TextTable, compact_json, script_json
from treequest.vis.colors import ColorMap
from treequest.vis.page_data import search_data, status_data, study_data
from treequest.vis.snapshot import VisualizationSnapshot, node_fields
from treequest.vis.study import StudySnapshot
from treequest.vis.text import describe
from treequest.words import printable

MAX_STUDY_CHARACTERS = 1_000_000_000
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)


def to_html(
    snapshot: VisualizationSnapshot | StudySnapshot,
    *,
    theme: str | None = None,
    title: str | None = None,
    color_map: ColorMap = None,
    include_fields: Collection[str] | None = None,
    include_algo_metrics: bool = True,
    include_annotations: bool = True,
) -> bytes:
    checks.one_of(theme, "theme", ("light", "dark", None))
    included = node_fields(include_fields, include_algo_metrics, include_annotations)
    trees: Iterable[VisualizationSnapshot]
    if isinstance(snapshot, StudySnapshot):
        trees, study, name = snapshot.trees(include_algo_metrics), study_data(snapshot), "Study"
    else:
        trees, study, name = [snapshot], None, snapshot.facts.get("algorithm") or "Search"
    table, searches = TextTable(), []
    for tree in trees:
        searches.append(table.number(compact_json(search_data(tree, table, color_map, included, include_annotations))))
        if table.characters > MAX_STUDY_CHARACTERS:
            raise ValueError(
                f"a page holds {MAX_STUDY_CHARACTERS:,} characters, and this study has more; shorten the states with "
                "a state_formatter, draw one problem, or use `treequest show --watch`, which has no such limit"
            )
    bundles = list(table.bundles())
    index = {
        "bundleStarts": [bundle.first for bundle in bundles],
        "searches": searches,
        "status": status_data(snapshot.status),
        "study": study,
    }
    bundles.insert(0, bundles.pop())  # the last has a lone search's tree, which is drawn while the rest is read
    return _page(title or name, theme=theme, index=script_json(index), bundles=bundles, is_live=False)


def live_page(title: str) -> bytes:
    """A page with no data, which it asks its server for."""
    return _page(title, theme=None, index="null", bundles=[], is_live=True)


def _page(title: str, **parts: Any) -> bytes:
    return _template().render(title=printable(describe(title)), **parts).encode()


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _link(name: str, linked: dict[str, str]) -> dict[str, str]:
    """A module and all that it imports, dependencies first, as plain script that shares one scope."""
    source = _asset(f"scripts/{name}")
    for imported in _IMPORT.findall(source):
        if imported not in linked:
            _link(imported, linked)
    linked[name] = re.sub(r"^export ", "", _IMPORT.sub("", source), flags=re.MULTILINE)
    return linked


@cache
def _template() -> jinja2.Template:
    viewer = '(() => {\n"use strict";\n' + "\n".join(_link("main.js", {}).values()) + "})();"
    scripts = [_asset("vendor/d3.min.js"), _asset("vendor/diff.min.js"), _asset("vendor/purify.min.js"), viewer]
    hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    constants = {
        "scripts": scripts,
        "script_hashes": " ".join(f"'sha256-{each}'" for each in hashes),
        "style": _asset("page.css"),
        "licences": _asset("vendor/LICENSES.txt"),
    }
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(_asset("page.html.j2"), globals=constants)
