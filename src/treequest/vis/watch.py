"""Serves the page of a checkpoint that is still being written, on loopback and at an address nobody can guess."""

import secrets
import threading
import time
from collections import defaultdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from treequest.storage import Follower
from treequest.storage.rows import LONE
from treequest.vis.answers import AnswerTexts
from treequest.vis.building import snapshot_of
from treequest.vis.bundles import TextTable, compact_json
from treequest.vis.page import page
from treequest.vis.page_data import search_data, study_data
from treequest.vis.snapshot import node_fields
from treequest.vis.sources import Searches, read_new
from treequest.vis.study import StudySnapshot
from treequest.vis.text import encodable

_WRONG_ADDRESS = b"""<!DOCTYPE html><title>treequest</title><link rel="icon" href="data:,">
<h1>This address is out of date</h1>
<p><code>treequest show --watch</code> takes a new secret address each time it starts.
Open the one that it printed in its terminal. The search is not affected."""


class _Watched:
    """What has been worked out for one checkpoint. A file that takes its place gets another."""

    def __init__(self, file_identity: object) -> None:
        self.file_identity = file_identity
        self.identity = secrets.token_hex(8)
        self.table = TextTable()
        self._searches = Searches({})
        self._revision = 0
        self._changed_at: dict[str, int] = {}
        self._texts: defaultdict[str, AnswerTexts] = defaultdict(AnswerTexts)

    def advance(self, searches: Searches, changed: set[str]) -> None:
        searches.known_scores = self._searches.known_scores
        self._searches = searches
        self._revision += bool(changed)
        for name in changed:
            self._changed_at[name] = self._revision
            searches.known_scores.pop(name, None)

    def update(self, problem: str | None, version: str) -> dict[str, Any]:
        """How the run stands, and with that the search or the study, unless the page has this `version` of it."""
        searches = self._searches
        name = LONE if not searches.is_study else problem if problem in searches.states else None
        revision = self._revision if name is None else self._changed_at.get(name)
        latest = f"{self.identity} {name is None} {revision} {searches.is_live}"
        status, content = searches.status(name), None if version == latest else self._content(name)
        return {"identity": self.identity, "version": latest, "status": status, "content": content}

    def _content(self, name: str | None) -> dict[str, Any]:
        searches = self._searches
        if name is None:
            return {"study": study_data(StudySnapshot(searches)), "search": None}
        snapshot = snapshot_of(searches, name, self._texts[name], {}, include_algo_metrics=True)
        search = search_data(snapshot, self.table, None, node_fields(None, True, True), include_annotations=True)
        return {"study": searches.is_study, "search": search}


class WatchServer(ThreadingHTTPServer):
    """Answers three requests: for the page, for what is new, and for texts."""

    def __init__(self, checkpoint: Path, port: int = 0) -> None:
        self.checkpoint = checkpoint
        self._follower = Follower(checkpoint)
        self._lock = threading.Lock()
        self._watched: _Watched | None = None
        self._next_refresh = 0.0
        self._refresh()  # a file that is no checkpoint is refused now
        self.secret_path = f"/{secrets.token_urlsafe(16)}/"
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{self.secret_path}"

    @property
    def is_waiting(self) -> bool:
        return not self._follower.states

    def update(self, problem: str | None, version: str) -> dict[str, Any]:
        with self._lock:
            started, work_before = time.monotonic(), time.thread_time()
            is_due = started >= self._next_refresh
            try:
                if is_due:
                    self._refresh()
                if self._watched is None or self.is_waiting:
                    return {
                        "status": None,
                        "notice": f"Waiting for a search to write {encodable(self.checkpoint.name)}.",
                    }
                return self._watched.update(problem, version)
            except (OSError, ValueError) as error:
                is_due = False  # so the error stays on the page for as long as it lasts
                return {"status": None, "notice": encodable(str(error))}
            finally:
                # However large the search grows, watching it takes at most a quarter of a core.
                if is_due:
                    self._next_refresh = started + 4 * (time.thread_time() - work_before)

    def texts(self, identity: str, first: int) -> dict[str, Any] | None:
        with self._lock:
            watched = self._watched
            if watched is None or watched.identity != identity or first >= len(watched.table):
                return None
            return {"first": first, "texts": watched.table.bundle_from(first)}

    def _refresh(self) -> None:
        searches, changed = read_new(self._follower)
        if self.is_waiting:
            return
        if self._watched is None or self._watched.file_identity != self._follower.identity:
            self._watched = _Watched(self._follower.identity)
        self._watched.advance(searches, changed)


class _Handler(BaseHTTPRequestHandler):
    server: WatchServer

    def do_GET(self) -> None:
        address, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(address.query))
        if address.path == server.secret_path:
            self._send(HTTPStatus.OK, "text/html", page(server.checkpoint.name))
        elif address.path == server.secret_path + "data":
            self._send_data(server.update(query.get("problem"), query.get("version", "")))
        elif address.path == server.secret_path + "texts" and query.get("id", "").isdecimal():
            self._send_data(server.texts(query.get("identity", ""), int(query["id"])))
        else:
            self._send(HTTPStatus.NOT_FOUND, "text/html", _WRONG_ADDRESS)

    def _send_data(self, data: dict[str, Any] | None) -> None:
        self._send(HTTPStatus.GONE if data is None else HTTPStatus.OK, "application/json", compact_json(data).encode())

    def _send(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        try:
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # the tab was closed

    def log_message(self, format: str, *args: object) -> None:
        """The page asks every second, which would fill the terminal."""
