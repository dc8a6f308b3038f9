"""The HTML page: one file with the viewer, its libraries and the data."""

import base64
import hashlib
import re
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files

import jinja2

from treequest.common import checks
from treequest.common.wording import printable
from treequest.vis.answers import AnswerTexts
from treequest.vis.building import snapshot_of
from treequest.vis.bundles import TextTable, compact_json, script_json
from treequest.vis.page_data import search_data, study_data
from treequest.vis.scale import ColorMap
from treequest.vis.snapshot import VisualizationSnapshot, node_fields
from treequest.vis.study import StudySnapshot
from treequest.vis.text import describe

MAX_STUDY_CHARACTERS = 1_000_000_000
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)


def to_html(
    snapshot: VisualizationSnapshot | StudySnapshot,
    *,
    theme: str | None = None,
    title: str | None = None,
    subtitle: str | None = None,
    color_map: ColorMap = None,
    include_fields: Collection[str] | None = None,
    include_algo_metrics: bool = True,
    include_annotations: bool = True,
) -> bytes:
    checks.one_of(theme, "theme", ("light", "dark", None))
    included = node_fields(include_fields, include_algo_metrics, include_annotations)
    trees: Iterable[VisualizationSnapshot]
    if isinstance(snapshot, StudySnapshot):
        source, formatter, notes = snapshot.searches, snapshot.state_formatter, snapshot.annotations
        trees = (snapshot_of(source, it, AnswerTexts(formatter), notes, include_algo_metrics) for it in source.states)
        study, name = study_data(snapshot), "Study"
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
    index = script_json({"bundleStarts": [first for first, _, _ in bundles], "searches": searches, "study": study})
    bundles.insert(0, bundles.pop())  # the last has a lone search's tree, which is drawn while the rest is read
    return page(title or name, subtitle, theme, index, bundles)


def page(
    title: str, subtitle: str | None = None, theme: str | None = None, index: str = "", bundles: Iterable[object] = ()
) -> bytes:
    """With no `index` of its data, the page asks its server for them."""
    title, subtitle = printable(describe(title)), printable(describe(subtitle or ""))
    return _template().render(title=title, subtitle=subtitle, theme=theme, index=index, bundles=bundles).encode()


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
