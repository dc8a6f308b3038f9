"""JSON and YAML."""

import io
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, fields
from operator import attrgetter
from types import NoneType
from typing import Any, TypeAlias

from treequest.common.extras import require
from treequest.vis.building import export_facts
from treequest.vis.scores import ResultSnapshot
from treequest.vis.snapshot import EdgeSnapshot, EvaluationSnapshot, TrialSnapshot, VisualizationSnapshot, node_fields
from treequest.vis.study import StudySnapshot
from treequest.vis.text import plain

Columns: TypeAlias = dict[str, list[Any]]
"""A list of records, as one list for each field."""

_RECORDS_AT_ONCE = 1500  # so that the whole text is in memory only once
_SCALARS = {str, int, float, bool, NoneType}
# No encoded value holds a line break, so one call encodes a whole column, and a split takes it apart.
_encode_lines = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=("\n", ": ")).encode


def export(
    write: Callable[[dict[str, Columns], dict[str, Any], int | None], bytes],
    snapshot: VisualizationSnapshot | StudySnapshot,
    *,
    include_fields: Collection[str] | None = None,
    include_algo_metrics: bool = True,
    include_annotations: bool = True,
    indent: int | None = None,
) -> bytes:
    included = node_fields(include_fields, include_algo_metrics, include_annotations)
    if isinstance(snapshot, StudySnapshot):
        problems = {"name": list(snapshot.problems), **_columns(snapshot.results, ResultSnapshot)}
        notes = snapshot.annotations if include_annotations else {}
        metadata = export_facts() | {"num_problems": len(snapshot.problems)} | notes
        return write({"problems": plain(problems)}, {"metadata": metadata}, indent)
    # Whoever leaves out the states means the replies of failed calls too, and likewise with feedback.
    follows = {"result_repr": "state_repr", "feedback": "feedback", "example_text": "feedback"}
    left_out = [name for name, field in follows.items() if field not in included]
    tables = {
        "nodes": {name: list(map(attrgetter(name), snapshot.nodes)) for name in included},
        "edges": _columns(snapshot.edges, EdgeSnapshot),
        "trials": _columns(snapshot.trials, TrialSnapshot, left_out),
        "evaluations": _columns(snapshot.evaluations, EvaluationSnapshot, left_out),
    }
    metadata = snapshot.metadata if include_annotations else snapshot.facts
    return write(tables, {"result": plain(asdict(snapshot.result)), "metadata": metadata}, indent)


def _columns(records: Sequence[object], record_class: Any, left_out: Collection[str] = ()) -> Columns:
    names = [field.name for field in fields(record_class) if field.name not in left_out]
    return {name: list(map(attrgetter(name), records)) for name in names}


def as_yaml(tables: dict[str, Columns], others: dict[str, Any], indent: int | None) -> bytes:
    yaml = require("yaml", "vis")
    data = {
        name: [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        for name, columns in tables.items()
    }
    dumper = yaml.CSafeDumper if yaml.__with_libyaml__ else yaml.SafeDumper
    return str(yaml.dump(data | others, Dumper=dumper, indent=indent, sort_keys=False, allow_unicode=True)).encode()


def as_json(tables: dict[str, Columns], others: dict[str, Any], indent: int | None) -> bytes:
    """Without `indent`, one record a line, which suits grep and diff.

    The records are laid out here, since before Python 3.13 `json` indents at a fifth of its speed.
    """
    outer, inner = _new_line(indent, 1), _new_line(indent, 2)
    opening, comma, closing = _punctuation(indent, 2)
    file = io.BytesIO()
    file.write(b"{")
    for name, columns in tables.items():
        record = inner + opening + comma.join(f'"{field}": %s' for field in columns) + closing
        count = len(next(iter(columns.values()), ()))
        file.write(f'{outer}"{name}": ['.encode())
        for start in range(0, count, _RECORDS_AT_ONCE):
            cells = [_cells(values[start : start + _RECORDS_AT_ONCE], indent) for values in columns.values()]
            file.write(("," * (start > 0) + ",".join([record % row for row in zip(*cells, strict=True)])).encode())
        file.write(f"{outer * (count > 0)}],".encode())
    rest = ",".join(f'{outer}"{name}": {_value(value, indent, 1)}' for name, value in others.items())
    file.write(f"{rest}\n}}\n".encode())
    return file.getvalue()


def _cells(values: list[Any], indent: int | None) -> list[str]:
    kinds = set(map(type, values))
    if kinds <= _SCALARS:
        return _encode_lines(values)[1:-1].split("\n")
    if kinds == {dict} and {type(item) for value in values for item in value.values()} <= _SCALARS:
        opening, comma, closing = _punctuation(indent, 3)
        objects = _encode_lines(values)[2:-2].split("}\n{")
        return [opening + items.replace("\n", comma) + closing if items else "{}" for items in objects]
    return [_value(value, indent, 3) for value in values]


def _value(value: object, indent: int | None, depth: int) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent).replace("\n", _new_line(indent, depth))


def _new_line(indent: int | None, depth: int) -> str:
    return "\n" + " " * (indent or 0) * depth


def _punctuation(indent: int | None, depth: int) -> tuple[str, str, str]:
    """What opens an object `depth` levels in, what parts its items, and what closes it."""
    outer, inner = _new_line(indent, depth), _new_line(indent, depth + 1)
    return ("{", ", ", "}") if indent is None else ("{" + inner, "," + inner, outer + "}")
