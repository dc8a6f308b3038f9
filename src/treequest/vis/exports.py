"""JSON and YAML."""

import io
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from itertools import compress, repeat
from json.encoder import encode_basestring
from operator import attrgetter, is_, itemgetter
from types import NoneType
from typing import Any, TypeAlias

from treequest.extras import require
from treequest.vis.building import export_facts
from treequest.vis.scores import ResultSnapshot
from treequest.vis.snapshot import EdgeSnapshot, EvaluationSnapshot, TrialSnapshot, VisualizationSnapshot, node_fields
from treequest.vis.study import StudySnapshot
from treequest.vis.text import plain

Columns: TypeAlias = dict[str, list[Any]]
"""A list of records, as one list for each field."""

_RECORDS_AT_ONCE = 1500  # so that the whole text is in memory only once

# No encoded value holds a control character, so one call encodes a whole column, and a split takes it apart.
_encode_lines = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=("\n", ":")).encode


def export(
    write: Callable[[dict[str, Columns], dict[str, Any], int | None], bytes],
    snapshot: VisualizationSnapshot | StudySnapshot,
    *,
    include_fields: Collection[str] | None = None,
    include_algo_metrics: bool = True,
    include_annotations: bool = True,
    indent: int | None = None,
) -> bytes:
    return write(*_content(snapshot, include_fields, include_algo_metrics, include_annotations), indent)


def as_json(tables: dict[str, Columns], others: dict[str, Any], indent: int | None) -> bytes:
    """Without `indent`, one record a line, which suits grep and diff.

    The records are laid out here, since before Python 3.13 `json` indents at a fifth of its speed.
    """
    outer, inner = (_new_line(indent, depth) for depth in (1, 2))
    file = io.BytesIO()
    file.write(b"{")
    for name, columns in tables.items():
        count = len(next(iter(columns.values()), ()))
        file.write(f'{outer}"{name}": ['.encode())
        for start in range(0, count, _RECORDS_AT_ONCE):
            some = {field: values[start : start + _RECORDS_AT_ONCE] for field, values in columns.items()}
            file.write(f"{',' * (start > 0)}{inner}".encode())
            file.write(_objects(some, indent, 2, f",{inner}").encode())
        file.write(f"{outer * (count > 0)}],".encode())
    rest = ",".join(f'{outer}"{name}": {_value(value, indent, 1)}' for name, value in others.items())
    file.write(f"{rest}\n}}\n".encode())
    return file.getvalue()


def _new_line(indent: int | None, depth: int) -> str:
    return "\n" + " " * (indent or 0) * depth


def _objects(columns: Columns, indent: int | None, depth: int, separator: str) -> str:
    """The records' JSON, for a place `depth` levels in, with `separator` between them."""
    count = len(next(iter(columns.values())))
    inner, outer = ("", "") if indent is None else (_new_line(indent, depth + 1), _new_line(indent, depth))
    # What is the same in every record, and between each two such texts, a column that varies.
    fixed, varying = ["{" + inner], []
    for place, (name, values) in enumerate(columns.items()):
        fixed[-1] += f",{inner or ' '}" * (place > 0) + _encode_lines(name) + ": "
        if all(map(is_, values, repeat(values[0]))):
            fixed[-1] += _value(values[0], indent, depth + 1)
        else:
            varying.append(_cells(values, indent, depth + 1))
            fixed.append("")
    closing = fixed[-1] + outer + "}"
    fixed[-1] = closing + separator
    width = len(fixed) + len(varying)
    pieces = [text for text in fixed for _ in range(2)][:width] * count
    for place, cells in enumerate(varying):
        pieces[2 * place + 1 :: width] = cells
    pieces[-1] = closing
    return "".join(pieces)


def _cells(values: list[Any], indent: int | None, depth: int) -> list[str]:
    kinds = set(map(type, values))
    if kinds <= {str, NoneType}:
        return ["null" if value is None else encode_basestring(value) for value in values]
    if kinds == {dict}:  # those with the same keys are a table in their turn
        cells, places = ["{}"] * len(values), defaultdict(list)
        for place in compress(range(len(values)), values):
            places[tuple(values[place])].append(place)
        for keys, alike in places.items():
            rows = [values[place] for place in alike]
            columns = {str(key): list(map(itemgetter(key), rows)) for key in keys}
            objects = _objects(columns, indent, depth, "\0").split("\0")
            for place, cell in zip(alike, objects, strict=True):
                cells[place] = cell
        return cells
    if any(issubclass(kind, dict | list | tuple) for kind in kinds):
        return [_value(value, indent, depth) for value in values]
    return _encode_lines(values)[1:-1].split("\n")


def _value(value: object, indent: int | None, depth: int) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent)
    return text.replace("\n", _new_line(indent, depth))


def as_yaml(tables: dict[str, Columns], others: dict[str, Any], indent: int | None) -> bytes:
    yaml = require("yaml", "vis")
    data = {
        name: [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        for name, columns in tables.items()
    }
    dumper = yaml.CSafeDumper if yaml.__with_libyaml__ else yaml.SafeDumper
    document: bytes = yaml.dump(
        data | others, Dumper=dumper, indent=indent, sort_keys=False, allow_unicode=True, encoding="utf-8"
    )
    return document


def _content(
    snapshot: VisualizationSnapshot | StudySnapshot,
    include_fields: Collection[str] | None,
    metrics: bool,
    annotations: bool,
) -> tuple[dict[str, Columns], dict[str, Any]]:
    """The lists of records, and what follows them."""
    included = node_fields(include_fields, metrics, annotations)
    if isinstance(snapshot, StudySnapshot):
        problems = {"name": list(snapshot.problems), **_columns(snapshot.results, _names(ResultSnapshot))}
        metadata = (
            export_facts() | {"num_problems": len(snapshot.problems)} | (snapshot.annotations if annotations else {})
        )
        return {"problems": plain(problems)}, {"metadata": metadata}
    # Whoever leaves out the states means the replies of failed calls too, and likewise with feedback.
    follows = {"result_repr": "state_repr", "feedback": "feedback", "example_text": "feedback"}
    left_out = [name for name, field in follows.items() if field not in included]
    tables = {
        "nodes": _columns(snapshot.nodes, included),
        "edges": _columns(snapshot.edges, _names(EdgeSnapshot)),
        "trials": _columns(snapshot.trials, _names(TrialSnapshot, left_out)),
        "evaluations": _columns(snapshot.evaluations, _names(EvaluationSnapshot, left_out)),
    }
    result = plain({name: getattr(snapshot.result, name) for name in _names(ResultSnapshot)})
    return tables, {"result": result, "metadata": snapshot.metadata if annotations else snapshot.facts}


def _names(record_class: Any, left_out: Collection[str] = ()) -> list[str]:
    return [field.name for field in fields(record_class) if field.name not in left_out]


def _columns(records: Sequence[object], names: list[str]) -> Columns:
    return {name: list(map(attrgetter(name), records)) for name in names}
