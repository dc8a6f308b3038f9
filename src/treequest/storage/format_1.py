"""A file of format 1, seen as one of today's. Reading and migrating both go through these views."""

import json
import sqlite3
from typing import Any

from treequest.common.call import UNKNOWN_RECEIPTS
from treequest.state import Header, Record
from treequest.state.search_state import header_from_format_1
from treequest.storage.rows import fields_json

# Temporary views are the connection's own, and their names come before the file's.
_VIEWS = """
PRAGMA temp_store = MEMORY;
CREATE TEMP VIEW problems AS
    SELECT 1 AS id, '""' AS name, header_json(description) AS header, root_state FROM main.search;
CREATE TEMP VIEW progress AS
    SELECT 1 AS id, asked || ' ' || finished AS stamp, asked, finished AS entries, plan FROM main.progress;
CREATE TEMP VIEW log AS
    SELECT position AS id, 1 AS problem, position, 'trial' AS kind,
        trial_json(trial_id, parent, action, created, status, completed, score, cost, terminal, error) AS fields,
        payload
    FROM main.finished;
CREATE TEMP VIEW running AS
    SELECT rowid AS id, 1 AS problem, trial_json(trial_id, parent, action, created) AS fields, NULL AS payload
    FROM main.running;
CREATE TEMP TABLE parts (id, digest, content);
CREATE TEMP TABLE runs (id, started, ended, stop_reason, error, limits);
"""

_TRIAL_FIELDS = ("trial_id", "parent", "action", "created", "status", "completed", "score", "cost", "terminal", "error")


def add_views(connection: sqlite3.Connection) -> None:
    connection.create_function("header_json", 1, _header_json)
    connection.create_function("trial_json", -1, _trial_json)
    connection.executescript(_VIEWS)


def _header_json(description: str) -> str:
    return fields_json(header_from_format_1(Header(root_state=None, **json.loads(description))))


def _trial_json(*values: Any) -> str:
    record = Record(**dict(zip(_TRIAL_FIELDS, values, strict=False)), receipts=(UNKNOWN_RECEIPTS,))
    return fields_json(record._replace(terminal=bool(record.terminal)))
