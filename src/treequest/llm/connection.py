"""One HTTP exchange with a server, which ends at its deadline or when its call is told to stop.

A client's own timeout starts again with every keep-alive byte, so the caller watches the clock and cancels.
"""

import asyncio
import math
import os
import socket
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache, lru_cache
from threading import Event, Lock, Thread
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from urllib.request import getproxies

from treequest.common.call import Call
from treequest.common.extras import require
from treequest.llm.address import Address
from treequest.llm.errors import BEFORE_SENDING
from treequest.version import __version__

_SECONDS_TO_CONNECT = 10.0
_POLL_SECONDS = 0.05
_MOST_IDLE = 128
_ENVIRONMENT = ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS")
# Routers drop a connection that is silent for minutes, as it is while a model thinks.
_KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), 60)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE")
    if hasattr(socket, name)
]
_starting: dict[int, Lock] = {}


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


class Exchange:
    """A request, which is posted at once."""

    def __init__(self, address: Address, key: str, path: str, body: Mapping[str, Any], timeout: float) -> None:
        options = {
            "headers": address.headers,
            "params": dict(address.query),
            "max_retries": 0,
            # Connecting gives up first, which tells a request that was never sent from one that may be billed.
            "timeout": require("openai", "llm").Timeout(timeout, connect=min(0.9 * timeout, _SECONDS_TO_CONNECT)),
        }
        self._hung_up = Event()
        self._result: Future[Response | NoResponse]
        if address.client is not None:
            self._result = _DaemonThreads().submit(_post_blocking, address.client, path, body, options, self._hung_up)
        else:
            process = os.getpid()  # A forked child has no use of its parent's thread, sockets and locks.
            environment = None if address.base_url else tuple(map(os.environ.get, _ENVIRONMENT))
            with _starting.setdefault(process, Lock()):
                loop, (client, headers) = _loop(process), _client(address.url, environment, process)
            options["headers"] = {**headers, **({"Authorization": f"Bearer {key}"} if key else {}), **address.headers}
            self._result = asyncio.run_coroutine_threadsafe(_post(client, path, body, options), loop)
        self._timeout, self._began, self._ended = timeout, time.monotonic(), math.inf

    @property
    def seconds(self) -> float:
        """How long it has run."""
        return min(time.monotonic(), self._ended) - self._began

    def wait(self, call: Call | None) -> Response | NoResponse:
        """It is late after its timeout, or when `call` is stopping."""
        openai = require("openai", "llm")
        try:
            while not wait([self._result], min(_POLL_SECONDS, self._timeout - self.seconds)).done:
                if self.seconds >= self._timeout or (call and call.stopping):
                    return NoResponse(was_sent=True, is_late=True)
            return self._result.result()
        except openai.APIStatusError as error:
            return Response(status=error.status_code, headers=error.response.headers, body=error.response.content)
        except openai.APIConnectionError as error:
            return _no_response(error.__cause__ or error)
        finally:
            self._ended = time.monotonic()
            self._result.cancel()  # This closes the connection, so that the server can stop working on the request.
            self._hung_up.set()


async def _post(client: Any, path: str, body: Mapping[str, Any], options: Mapping[str, Any]) -> Response:
    # Raw bytes: the client's typed layer checks nothing, and takes most of a call's CPU time.
    response = await client.post(path, body=body, options=options, cast_to=require("httpx2", "llm").Response)
    return Response(status=response.status_code, headers=response.headers, body=response.content)


def _post_blocking(
    client: Any, path: str, body: Mapping[str, Any], options: Mapping[str, Any], hung_up: Event
) -> Response | NoResponse:
    """A user's client cannot be cancelled, so hanging up waits for the next byte."""
    stream = require("openai", "llm").Stream[object]
    response = client.post(path, body=body, options=options, cast_to=object, stream=True, stream_cls=stream).response
    pieces = []
    with closing(response):
        try:
            for piece in response.iter_bytes():
                if hung_up.is_set():
                    break
                pieces.append(piece)
        except Exception as error:
            return _no_response(error)
    return Response(status=response.status_code, headers=response.headers, body=b"".join(pieces))


def _no_response(error: BaseException) -> NoResponse:
    kind = type(error).__name__
    was_sent = kind not in BEFORE_SENDING
    return NoResponse(cause=str(error) or kind, was_sent=was_sent, is_late=was_sent and "Timeout" in kind)


class _DaemonThreads(ThreadPoolExecutor):
    """Unlike a pool's, these cannot hang the program's exit, and they still start after the main thread has ended."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                future.set_result(function(*arguments, **keywords))
            except BaseException as error:
                future.set_exception(error)

        Thread(target=copy_context().run, args=(work,), name="treequest request", daemon=True).start()
        return future


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """Not the loop of users' async functions: one of those that called a `Chat` would wait for itself."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_DaemonThreads())  # which looks up host names
    Thread(target=loop.run_forever, name="treequest requests", daemon=True).start()
    return loop


@lru_cache(maxsize=32)
def _client(url: str, environment: object, process: int) -> tuple[Any, dict[str, Any]]:
    """The client that this process's chats share, and headers for its requests. `environment` is None to omit it."""
    openai, httpx = require("openai", "llm"), require("httpx2", "llm")
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=_MOST_IDLE)
    pool = {"verify": _ssl_context(), "limits": limits}
    if not getproxies().keys() & {"http", "https", "all"}:  # A client with a transport would ignore these.
        pool["transport"] = httpx.AsyncHTTPTransport(**pool, socket_options=_KEEP_ALIVE)
    parts = urlsplit(url)
    client = openai.AsyncOpenAI(
        base_url=parts._replace(query="", fragment="").geturl(),
        default_query=dict(parse_qsl(parts.query, keep_blank_values=True)),
        api_key="none",  # Given no key, the client would take the environment's.
        http_client=openai.DefaultAsyncHttpxClient(**pool),
    )
    if environment is not None:
        return client, {}
    # The client adds the environment's organisation, project and custom headers for any server.
    own = {
        "Accept": "application/json",
        "Content-Type": "application/json",
        "User-Agent": f"treequest/{__version__}",
        "Authorization": openai.Omit(),
    }
    return client, {name: openai.Omit() for name in client.default_headers if name not in own} | own


@cache
def _ssl_context() -> Any:
    """Loading the certificates is nearly all the time that a new client takes."""
    return require("httpx2", "llm").create_ssl_context()
