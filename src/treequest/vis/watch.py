"""Serves the page of a checkpoint that is still being written, on loopback and at an address nobody can guess."""

import json
import secrets
import threading
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from treequest.vis.page import page, page_data
from treequest.vis.snapshot import build_snapshot, node_fields


class WatchServer(ThreadingHTTPServer):
    """Answers two requests: the page, and the page's question whether there is more to show."""

    def __init__(self, checkpoint: Path, port: int = 0) -> None:
        self._checkpoint = checkpoint
        self._lock = threading.Lock()
        self._signature = self._read_signature()
        self._data = self._read_data()
        self._revision = 0
        self._problem: str | None = None
        self._rest_until = 0.0
        self.secret_path = f"/{secrets.token_urlsafe(16)}/"
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{self.secret_path}"

    def page(self) -> bytes:
        with self._lock:
            self._refresh()
            return page(self._data, self._checkpoint.name, revision=self._revision)

    def update(self, after: str) -> bytes:
        with self._lock:
            self._refresh()
            data = "null" if after == str(self._revision) else self._data
            return f'{{"revision":{self._revision},"problem":{json.dumps(self._problem)},"data":{data}}}'.encode()

    def _refresh(self) -> None:
        started = time.monotonic()
        if started < self._rest_until or (signature := self._read_signature()) == self._signature:
            return
        try:
            self._data = self._read_data()
        except (OSError, ValueError) as error:
            self._problem = str(error)
            self._signature = []
        else:
            self._signature, self._problem = signature, None
            self._revision += 1
        # However large the search grows, watching it takes at most a quarter of a core.
        self._rest_until = started + 4 * (time.monotonic() - started)

    def _read_data(self) -> str:
        return page_data(build_snapshot(self._checkpoint), None, node_fields(None, True, True), True)

    def _read_signature(self) -> list[tuple[int, int] | None]:
        """Changes whenever the checkpoint does. SQLite writes to a log beside it first."""
        real = self._checkpoint.resolve()
        return [_stamp(real), _stamp(real.with_name(real.name + "-wal"))]


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return (status.st_size, status.st_mtime_ns) if status.st_size else None


class _Handler(BaseHTTPRequestHandler):
    server: WatchServer

    def do_GET(self) -> None:
        path, _, after = self.path.partition("?after=")
        if path == self.server.secret_path:
            self._send("text/html", self.server.page())
        elif path == self.server.secret_path + "data":
            self._send("application/json", self.server.update(after))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send(self, content_type: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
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
