"""JSON and YAML."""

import json
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from treequest.extras import require
from treequest.vis.snapshot import EdgeSnapshot, TrialSnapshot, VisualizationSnapshot, node_fields


def to_json(
    snapshot: VisualizationSnapshot,
    *,
    include_fields: Collection[str] | None = None,
    include_algo_metrics: bool = True,
    include_annotations: bool = True,
    indent: int | None = None,
) -> bytes:
    data = _export(snapshot, include_fields, include_algo_metrics, include_annotations)
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, indent=indent, check_circular=False).encode
    if indent is not None:
        return (encode(data) + "\n").encode()
    # One record a line suits grep and diff.
    metadata = encode(data.pop("metadata"))
    lists = "".join(f'"{name}": [\n{_one_a_line(encode(records))}\n],\n' for name, records in data.items())
    return f'{{\n{lists}"metadata": {metadata}\n}}\n'.encode()


def _one_a_line(records: str) -> str:
    """Break an encoded list before each record's first key. No string can hold one, as its quotes are escaped."""
    opening = records[1 : records.find('": ') + 2]  # such as {"id":
    return records[1:-1].replace(f"}}, {opening}", f"}},\n{opening}") if opening else records[1:-1]


def to_yaml(
    snapshot: VisualizationSnapshot,
    *,
    include_fields: Collection[str] | None = None,
    include_algo_metrics: bool = True,
    include_annotations: bool = True,
    indent: int | None = None,
) -> bytes:
    yaml = require("yaml", "vis")
    data = _export(snapshot, include_fields, include_algo_metrics, include_annotations)
    dumper = yaml.CSafeDumper if yaml.__with_libyaml__ else yaml.SafeDumper
    document: bytes = yaml.dump(
        data, Dumper=dumper, indent=indent, sort_keys=False, allow_unicode=True, encoding="utf-8"
    )
    return document


def _export(
    snapshot: VisualizationSnapshot, include_fields: Collection[str] | None, metrics: bool, annotations: bool
) -> dict[str, Any]:
    return {
        "nodes": _records(snapshot.nodes, node_fields(include_fields, metrics, annotations)),
        "edges": _records(snapshot.edges, [field.name for field in fields(EdgeSnapshot)]),
        "trials": _records(snapshot.trials, _trial_fields(include_fields)),
        "metadata": snapshot.metadata if annotations else snapshot.facts,
    }


def _trial_fields(include_fields: Collection[str] | None) -> list[str]:
    """Whoever leaves the states out means the replies of failed calls too."""
    states = include_fields is None or "state_repr" in include_fields
    return [field.name for field in fields(TrialSnapshot) if states or field.name != "result_repr"]


def _records(items: list[Any], names: list[str]) -> list[dict[str, Any]]:
    return [{name: getattr(item, name) for name in names} for item in items]
