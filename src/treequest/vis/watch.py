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
from treequest.storage.rows import SINGLE_SEARCH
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


class WatchServer(ThreadingHTTPServer):
    """Answers three requests: for the page, for what is new, and for texts."""

    def __init__(self, checkpoint: Path, port: int = 0) -> None:
        self.checkpoint = checkpoint
        self._follower = Follower(checkpoint)
        self._lock = threading.Lock()
        self._identity = ""  # of the file that has been read
        self._revision = 0
        self._next_refresh = 0.0
        self._refresh()  # a file that is no checkpoint is refused now
        self.secret_path = f"/{secrets.token_urlsafe(16)}/"
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{self.secret_path}"

    @property
    def is_waiting(self) -> bool:
        return not self._follower.states

    def update(self, problem: str | None, version: str) -> dict[str, Any]:
        """How the run stands, and with that the search or the study, unless the page has this `version` of it."""
        with self._lock:
            started, work_before = time.monotonic(), time.thread_time()
            is_due = started >= self._next_refresh
            try:
                if is_due:
                    self._refresh()
                if self.is_waiting:
                    return {"notice": f"Waiting for a search to write {encodable(self.checkpoint.name)}."}
                searches = self._searches
                name = SINGLE_SEARCH if not searches.is_study else problem if problem in searches.states else None
                revision = self._revision if name is None else self._changed_at.get(name)
                latest = f"{self._identity} {name is None} {revision} {searches.is_live}"
                status, content = searches.status(name), None if version == latest else self._content(name)
                return {"identity": self._identity, "version": latest, "status": status, "content": content}
            except (OSError, ValueError) as error:
                is_due = False  # so the error stays on the page for as long as it lasts
                return {"notice": encodable(str(error))}
            finally:
                # However large the search grows, watching it takes at most a quarter of a core.
                if is_due:
                    self._next_refresh = started + 4 * (time.thread_time() - work_before)

    def texts(self, identity: str, first: int) -> dict[str, Any] | None:
        with self._lock:
            is_known = identity == self._identity and first < len(self._table.texts)
            return {"first": first, "texts": self._table.bundle_from(first)} if is_known else None

    def _refresh(self) -> None:
        searches, changed = read_new(self._follower)
        if self._identity == self._follower.identity:
            searches.known_scores = self._searches.known_scores
        else:  # another file has taken its place
            self._identity, self._table = self._follower.identity, TextTable()
            self._texts: defaultdict[str, AnswerTexts] = defaultdict(AnswerTexts)
            self._changed_at: dict[str, int] = {}
        self._searches: Searches = searches
        self._revision += bool(changed)
        for name in changed:
            self._changed_at[name] = self._revision
            searches.known_scores.pop(name, None)

    def _content(self, name: str | None) -> dict[str, Any]:
        if name is None:
            return {"study": study_data(StudySnapshot(self._searches)), "search": None}
        snapshot = snapshot_of(self._searches, name, self._texts[name], {}, include_algo_metrics=True)
        search = search_data(snapshot, self._table, None, node_fields(None, True, True), include_annotations=True)
        return {"study": self._searches.is_study, "search": search}


class _Handler(BaseHTTPRequestHandler):
    server: WatchServer

    def do_GET(self) -> None:
        address, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(address.query))
        status, content_type, body = HTTPStatus.OK, "application/json", b""
        if address.path == server.secret_path:
            content_type, body = "text/html", page(server.checkpoint.name)
        elif address.path == server.secret_path + "data":
            body = compact_json(server.update(query.get("problem"), query.get("version", ""))).encode()
        elif address.path == server.secret_path + "texts" and query.get("id", "").isdecimal():
            texts = server.texts(query.get("identity", ""), int(query["id"]))
            status, body = HTTPStatus.OK if texts else HTTPStatus.GONE, compact_json(texts).encode()
        else:
            status, content_type, body = HTTPStatus.NOT_FOUND, "text/html", _WRONG_ADDRESS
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
