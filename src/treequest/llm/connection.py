"""One HTTP exchange with a server, which ends at its deadline or when its call is told to stop.

The `openai` client can do neither: its timeout starts again with every keep-alive byte, and nothing interrupts it.
So the exchange runs on a thread of its own, while the caller watches the clock and hangs up if need be.
"""

import os
import socket
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache, lru_cache
from threading import Thread
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from treequest.call import Call
from treequest.extras import require
from treequest.llm.address import Address
from treequest.version import __version__

_SECONDS_TO_CONNECT = 10.0
_POLL_SECONDS = 0.1
_SECONDS_BEFORE_KEEP_ALIVE = 60
_MOST_IDLE = 128
_ENVIRONMENT = ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS")
# By name, since a user's client may be built on httpx or on httpx2.
_BEFORE_SENDING = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "UnsupportedProtocol"}


@dataclass(frozen=True, kw_only=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes


@dataclass(frozen=True, kw_only=True)
class NoResponse:
    """It holds only text, because the client's exceptions hold the request with its key, and do not pickle."""

    cause: str = ""
    was_sent: bool
    is_late: bool = False


def exchange(
    address: Address, key: str, body: Mapping[str, Any], timeout: float, call: Call | None
) -> Response | NoResponse:
    """Post a request once. It is late after `timeout` seconds, or when `call` is stopping."""
    connection = Connection(address.client) if address.client is not None else OwnConnection.take(address, key)
    result: Future[Response | NoResponse] = Future()

    def work() -> None:
        try:
            result.set_result(connection.post(body, address, timeout))
        except BaseException as error:
            result.set_exception(error)

    deadline = time.monotonic() + timeout
    Thread(target=copy_context().run, args=(work,), name="treequest-request", daemon=True).start()
    try:
        while not wait([result], min(_POLL_SECONDS, deadline - time.monotonic())).done:
            if time.monotonic() >= deadline or (call and call.stopping):
                return NoResponse(was_sent=connection.may_have_sent, is_late=True)
        return result.result()
    finally:
        if not result.done():
            connection.hang_up()
        result.add_done_callback(lambda _: connection.release())


class Connection:
    """A request through a user's client. Its socket is out of reach, so hanging up waits for the next byte."""

    def __init__(self, client: Any) -> None:
        self.may_have_sent = True
        self._client = client
        self._headers: Mapping[str, Any] = {}
        self._authorization: Mapping[str, str] = {}
        self._is_hung_up = False

    def post(self, body: Mapping[str, Any], address: Address, timeout: float) -> Response | NoResponse:
        openai = require("openai", "llm")
        options = {
            "headers": {**self._headers, **self._authorization, **address.headers},
            "params": dict(address.query),
            "max_retries": 0,
            "timeout": openai.Timeout(timeout, connect=min(timeout, _SECONDS_TO_CONNECT)),
        }
        try:
            # Raw bytes: the client's typed layer checks nothing, and takes most of a call's CPU time.
            response = self._client.post(
                "/chat/completions",
                body=body,
                cast_to=object,
                options=options,
                stream=True,
                stream_cls=openai.Stream[object],
            ).response
        except openai.APIStatusError as error:
            return Response(status=error.status_code, headers=error.response.headers, body=error.response.content)
        except openai.APIConnectionError as error:
            return _no_response(error.__cause__ or error)
        pieces = []
        with closing(response):
            try:
                for piece in response.iter_bytes():
                    if self._is_hung_up:
                        break
                    pieces.append(piece)
            except Exception as error:
                return _no_response(error)
        return Response(status=response.status_code, headers=response.headers, body=b"".join(pieces))

    def hang_up(self) -> None:
        self._is_hung_up = True

    def release(self) -> None:
        """Called once the exchange has ended."""


class OwnConnection(Connection):
    """A client of ours with a single socket, kept open between requests and shared by the chats of this process."""

    def __init__(self, address: Address, idle: list["OwnConnection"]) -> None:
        openai = require("openai", "llm")
        url = urlsplit(address.url)
        self._http = openai.DefaultHttpxClient(verify=_ssl_context(), event_hooks={"request": [self._follow]})
        client = openai.OpenAI(
            base_url=url._replace(query="", fragment="").geturl(),
            default_query=dict(parse_qsl(url.query, keep_blank_values=True)),
            api_key="none",  # Given no key, the client would take the environment's.
            http_client=self._http,
        )
        super().__init__(client)
        self._idle = idle
        self._socket: socket.socket | None = None
        if address.base_url is not None:
            # The client adds the environment's organisation, project and custom headers for any server.
            own = {
                "Accept": "application/json",
                "Content-Type": "application/json",
                "User-Agent": f"treequest/{__version__}",
                "Authorization": openai.Omit(),
            }
            self._headers = {name: openai.Omit() for name in client.default_headers if name not in own} | own

    @classmethod
    def take(cls, address: Address, key: str) -> "OwnConnection":
        environment = None if address.base_url else tuple(map(os.environ.get, _ENVIRONMENT))
        idle = _idle_connections(address.url, environment, os.getpid())
        try:
            connection = idle.pop()
        except IndexError:
            connection = cls(address, idle)
        connection.may_have_sent = False
        connection._authorization = {"Authorization": f"Bearer {key}"} if key else {}
        return connection

    def hang_up(self) -> None:
        """A server that sees this can stop working on the request."""
        super().hang_up()
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def release(self) -> None:
        if self._is_hung_up or len(self._idle) >= _MOST_IDLE:
            self._http.close()
        else:
            self._idle.append(self)

    def _follow(self, request: Any) -> None:
        request.extensions["trace"] = self._note

    def _note(self, event: str, details: Mapping[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = opened = details["return_value"].get_extra_info("socket")
            # Routers drop a connection that is silent for minutes, as it is while a model thinks.
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if idle_option := getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None):
                opened.setsockopt(socket.IPPROTO_TCP, idle_option, _SECONDS_BEFORE_KEEP_ALIVE)
        elif event.endswith("send_request_body.started"):
            if self._is_hung_up:
                raise ConnectionAbortedError("the request was given up")
            self.may_have_sent = True


# By process too, since a forked child must not use its parent's sockets.
@lru_cache(maxsize=32)
def _idle_connections(url: str, environment: object, process: int) -> list[OwnConnection]:
    return []


@cache
def _ssl_context() -> Any:
    """Loading the certificates is nearly all the time that a new client takes."""
    return require("httpx2", "llm").create_ssl_context()


def _no_response(error: BaseException) -> NoResponse:
    kind = type(error).__name__
    was_sent = kind not in _BEFORE_SENDING
    return NoResponse(cause=str(error) or kind, was_sent=was_sent, is_late=was_sent and "Timeout" in kind)
