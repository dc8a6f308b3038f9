"""The HTML page: one file with the viewer, its libraries and the data."""

import base64
import hashlib
import html
import json
import re
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cache
from importlib.resources import files
from itertools import accumulate
from operator import attrgetter
from typing import Any

import jinja2

from treequest.vis.colors import ROOT_COLOR, ColorMap, ScoreScale
from treequest.vis.labels import printable, short_labels
from treequest.vis.snapshot import VisualizationSnapshot, node_fields
from treequest.vis.story import Story
from treequest.vis.text import describe, plain

MAX_NODES = 500_000
MAX_CHARACTERS = 250_000_000  # a browser's longest string is about twice this
_LABEL_LENGTH = 24
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)
_TAG = re.compile(r"<style\b[^<]*|<[a-zA-Z/!][^<>]*>")


def to_html(
    snapshot: VisualizationSnapshot,
    *,
    theme: str | None = None,
    title: str | None = None,
    color_map: ColorMap = None,
    include_fields: Collection[str] | None = None,
    include_algo_metrics: bool = True,
    include_annotations: bool = True,
) -> bytes:
    if theme not in (None, "light", "dark"):
        raise ValueError(f"unknown theme {theme!r}; use 'light', 'dark', or None for the system's")
    included = node_fields(include_fields, include_algo_metrics, include_annotations)
    data = page_data(snapshot, color_map, included, include_annotations)
    return page(data, title or snapshot.facts.get("algorithm") or "Search", theme)


def page(data: str, title: str, theme: str | None = None, revision: int | None = None) -> bytes:
    """The page around `data`. With a `revision`, it asks its server for later ones."""
    return _template().render(data=data, title=printable(describe(title)), theme=theme, revision=revision).encode()


def page_data(
    snapshot: VisualizationSnapshot, color_map: ColorMap, included: Collection[str], include_annotations: bool
) -> str:
    """What the viewer reads, as JSON that is safe inside a script element: one list for each field of the nodes."""
    nodes = snapshot.nodes
    if len(nodes) - 1 > MAX_NODES:
        raise ValueError(f'a page holds {MAX_NODES:,} nodes, and this search has {len(nodes) - 1:,}; use format="json"')

    def column(name: str, blank: object = None) -> list[Any]:
        return list(map(attrgetter(name), nodes)) if name in included else [blank] * len(nodes)

    texts = column("state_repr", "")
    if nodes[0].state_repr == "ROOT":
        texts[0] = ""
    _check_length(sum(map(len, texts)))
    story = Story(nodes)
    scale = ScoreScale(story.scores[1:], color_map)
    markup = sorted(index + 1 for index in snapshot.formatted)
    words = texts.copy()
    for position in markup:
        words[position] = html.unescape(_TAG.sub(" ", texts[position])).strip()
    labels = short_labels(words, story.parents, _LABEL_LENGTH)
    answers_so_far = accumulate(int(trial.trial_status == "COMPLETE") for trial in snapshot.trials)
    actions: dict[str, int] = {}
    metric_names: dict[tuple[str, ...], int] = {}
    data = {
        "nodes": {
            "parent": story.parents,
            "score": story.scores,
            "color": [ROOT_COLOR, *map(scale.color, story.scores[1:])],
            "text": texts,
            "label": labels,
            "action": [
                -1 if name is None else actions.setdefault(name, len(actions)) for name in column("action_from_parent")
            ],
            "trial": column("trial_id"),
            "start": list(map(_milliseconds, column("created_at"))),
            "end": list(map(_milliseconds, column("completed_at"))),
            "cost": column("cost", 0),
            "metrics": [
                [metric_names.setdefault(tuple(metrics), len(metric_names)), _numbers(metrics.values())]
                if metrics
                else None
                for metrics in column("algo_metrics")
            ],
        },
        "problems": [
            {
                "parent": trial.node_to_expand + 1,
                "action": actions.setdefault(trial.action, len(actions)),
                "status": trial.trial_status,
                "start": _milliseconds(trial.created_at),
                "answersBefore": answers,
                "cost": trial.cost,
                "error": trial.error,
                "reply": trial.result_repr if "state_repr" in included else None,
            }
            for trial, answers in zip(snapshot.trials, answers_so_far, strict=True)
            if trial.trial_status != "COMPLETE"
        ],
        "actions": list(actions),
        "metricNames": list(metric_names),
        "markup": markup,
        "terminal": [position for position, terminal in enumerate(column("terminal")) if terminal],
        "nodeAnnotations": {position: plain(notes) for position, notes in enumerate(column("annotations")) if notes},
        "order": story.order(),
        "labelLength": max(map(len, labels)),
        "low": scale.low,
        "high": scale.high,
        "scoreFormat": scale.format,
        "ramp": [color for _, color in scale.legend(48)],
        "facts": snapshot.facts,
        "annotations": snapshot.annotations if include_annotations else {},
    }
    encoded = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    _check_length(len(encoded))
    return encoded


def _check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise ValueError(
            f"a page holds {MAX_CHARACTERS:,} characters, and this search has {characters:,}; shorten the states "
            'with a state_formatter, leave them out with include_fields, or use format="json"'
        )


def _milliseconds(time: str | None) -> float | None:
    return None if time is None else round(datetime.fromisoformat(time).timestamp() * 1000)


def _numbers(values: Iterable[float | None]) -> str:
    return " ".join(["" if value is None else f"{value:.6g}" for value in values])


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
    scripts = [_asset("vendor/d3.min.js"), _asset("vendor/diff.min.js"), viewer]
    hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    constants = {
        "scripts": scripts,
        "script_hashes": " ".join(f"'sha256-{each}'" for each in hashes),
        "style": _asset("page.css"),
        "licences": _asset("vendor/LICENSES.txt"),
    }
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(_asset("page.html.j2"), globals=constants)
