"""Headers and log entries as JSON, by field name. A field that has its default is left out."""

import json
from typing import Any

import numpy as np

from treequest.state import Conclusion, Entry, Estimate, Evaluation, Header, Record

SINGLE_SEARCH = ""  # the name of a search that is no part of a study

KINDS: dict[str, Any] = {"trial": Record, "evaluation": Evaluation, "estimate": Estimate, "conclusion": Conclusion}
KIND_OF = {cls: kind for kind, cls in KINDS.items()}

_STORED_APART = ("payload", "root_state")
_TUPLES = {"receipts", "shown", "interval", "gain_interval", "leader_interval", "score_range"}
_STORED_AS = {"duplicate_of": "twin"}
_REQUIRED = object()

to_json = json.JSONEncoder(separators=(",", ":"), default=np.generic.item).encode
_decode = json.JSONDecoder().raw_decode


def from_json(text: str) -> Any:
    """As `json.loads`, which spends as long again on the white space that we never write."""
    return _decode(text)[0]


def fields_json(record: Entry | Header) -> str:
    defaults = record._field_defaults
    return to_json(
        {
            _STORED_AS.get(name, name): value
            for name, value in zip(record._fields, record, strict=True)
            if name not in _STORED_APART and value != defaults.get(name, _REQUIRED)
        }
    )


def read_fields(text: str) -> dict[str, Any]:
    fields: dict[str, Any] = from_json(text)
    for name in _TUPLES.intersection(fields):
        fields[name] = tuple(fields[name])
    if "twin" in fields:
        fields["duplicate_of"] = fields.pop("twin")
    return fields
