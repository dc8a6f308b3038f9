"""A scriptable OpenAI-compatible chat server on loopback.

    with ChatServer(lambda request: f"answer {request.number}", latency=0.01) as server:
        chat = Chat("model", base_url=server.url)
        server.script(429, "text", HANG, Response(finish_reason="length"))   # the next four requests
        server.stop(); server.start()                                        # the same port
        server.requests                                                      # everything received

A step is a text, a list of texts (one a choice), an HTTP status, `HANG`, `KEEP_ALIVE`, `DROP`, `Writing`, a
`Response`, or a function from the `Request` to any of these. A token is a word. `server.billed` is the tokens of
every reply that was written, whether or not its client waited for it.
"""

import itertools
import json
import selectors
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()
"""Answer nothing until the server stops or the client hangs up."""
KEEP_ALIVE = object()
"""The same, but send the headers and then blank lines."""
DROP = object()
"""Close the connection without an answer."""


@dataclass
class Writing:
    """A reply that takes time. If the client hangs up, the server stops, and bills what it has written."""

    tokens: int
    tokens_a_second: float


@dataclass
class Request:
    number: int
    headers: dict
    body: dict
    path: str = ""
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def prompt(self):
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)

    @property
    def n(self):
        return self.body.get("n", 1)


@dataclass
class Response:
    text: str | list | None = "ok"
    """The content of every choice, a list with one for each, or the message of an error."""
    status: int = 200
    finish_reason: str = "stop"
    refusal: str | None = None
    usage: bool | dict = True
    headers: dict = field(default_factory=dict)
    raw: bytes | dict | list | None = None
    """The whole body, or its JSON, in place of a chat completion."""

    def texts(self, request):
        return self.text if isinstance(self.text, list) else [self.text] * request.n

    def tokens(self, request):
        said = sum(len(str(text or "").split()) for text in self.texts(request))
        return {"prompt_tokens": len(request.prompt.split()), "completion_tokens": said}

    def body(self, request):
        if self.raw is not None:
            return self.raw if isinstance(self.raw, bytes) else json.dumps(self.raw).encode()
        if self.status != 200:
            return json.dumps({"error": {"message": self.text}}).encode()
        usage = self.tokens(request) if self.usage is True else self.usage
        if request.body.get("stream"):
            return self._stream(request, usage if request.body.get("stream_options") else None)
        messages = [{"role": "assistant", "content": text, "refusal": self.refusal} for text in self.texts(request)]
        body = {"choices": [{"message": message, "finish_reason": self.finish_reason} for message in messages]}
        return json.dumps(body | ({"usage": usage} if usage else {})).encode()

    def _stream(self, request, usage):
        """Three characters a chunk, with the choices interleaved."""
        texts = [text or "" for text in self.texts(request)]
        choices = [
            {"index": index, "delta": {"content": text[start : start + 3]}, "finish_reason": None}
            for start in range(0, max(map(len, texts)), 3)
            for index, text in enumerate(texts)
        ]
        choices += [{"index": index, "delta": {}, "finish_reason": self.finish_reason} for index in range(len(texts))]
        return events(*({"choices": [choice]} for choice in choices), {"choices": [], "usage": usage}, "[DONE]")


def events(*chunks):
    """The body of a stream of these chunks."""
    lines = (chunk if isinstance(chunk, str) else json.dumps(chunk, ensure_ascii=False) for chunk in chunks)
    return (": keep-alive\n\n" + "".join(f"data: {line}\n\n" for line in lines)).encode()


class ChatServer:
    """`reply` is the step for every request that the script does not cover; `latency` is in seconds.

    With `capacity`, a request that would be one too many at once gets HTTP 429, and counts only in `turned_away`.
    """

    _serials = itertools.count()

    def __init__(self, reply="ok", *, latency=0.0, capacity=None):
        self.reply = reply
        self.latency = latency
        self.capacity = capacity
        self.requests = []
        self.most_at_once = 0
        self.turned_away = 0
        self.billed = 0
        self.connections_made = 0
        self.port = 0
        self._serial = next(self._serials)
        self._at_once = 0
        self._script = deque()
        self._lock = threading.Lock()
        self._listener = None

    @property
    def url(self):
        """A process remembers what it learnt at a URL, and a port may be used again, so each has its own path."""
        return f"http://127.0.0.1:{self.port}/{self._serial}/v1"

    def script(self, *steps):
        self._script.extend(steps)

    def start(self):
        self._listener = _Listener(self)
        self.port = self._listener.server_port
        threading.Thread(target=self._listener.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def stop(self):
        """Stop as a crash does: open connections are cut, and new ones are refused."""
        listener, self._listener = self._listener, None
        if listener:
            listener.shutdown()
            listener.server_close()
            for connection in list(listener.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            listener.stopped.set()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def answer(self, handler, headers, body):
        """The request and its `Response`, or None to close the connection."""
        with self._lock:
            request = Request(len(self.requests), headers, body, handler.path)
            if self._at_once == self.capacity:
                self.turned_away += 1
                return request, Response("too many at once", 429)
            self.requests.append(request)
            step = self._script.popleft() if self._script else self.reply
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            step = step(request) if callable(step) else step
            if step is HANG or step is KEEP_ALIVE:
                return handler.stall(request, with_blank_lines=step is KEEP_ALIVE)
            if isinstance(step, Writing):
                began = time.monotonic()
                if handler.is_left_within(step.tokens / step.tokens_a_second):
                    written = round((time.monotonic() - began) * step.tokens_a_second)
                    with self._lock:
                        self.billed += len(request.prompt.split()) + written
                    return request.hung_up.set()
                step = f"{request.number} " * step.tokens
            if handler.server.stopped.wait(self.latency) or step is DROP:
                return None
        finally:
            with self._lock:
                self._at_once -= 1
        if isinstance(step, int):
            # The client obeys this header, which keeps its retries quick.
            step = Response(f"scripted status {step}", step, headers={"retry-after-ms": "1"})
        response = step if isinstance(step, Response) else Response(step)
        if response.status == 200 and response.raw is None:
            with self._lock:
                self.billed += sum(response.tokens(request).values())
        return request, response


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, owner):
        self.owner = owner
        self.connections = set()
        self.stopped = threading.Event()
        super().__init__(("127.0.0.1", owner.port), _Handler)

    def process_request(self, request, client_address):
        self.connections.add(request)
        self.owner.connections_made += 1
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        self.connections.discard(request)
        super().shutdown_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Clients time out and get killed.
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        sent = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        answered = len(sent) == length and self.server.owner.answer(self, headers, json.loads(sent))
        if not answered:
            self.close_connection = True
            return
        request, response = answered
        body = response.body(request)
        self.send_response(response.status)
        for name, value in {
            "Content-Type": "text/event-stream" if body.startswith(b":") else "application/json",
            "Content-Length": len(body),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def stall(self, request, with_blank_lines):
        if with_blank_lines:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n")
        with suppress(OSError):
            while not self.is_left_within(0.02):
                if with_blank_lines:
                    self.wfile.write(b"\n")
        request.hung_up.set()

    def is_left_within(self, seconds):
        with selectors.DefaultSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            return bool(selector.select(seconds))  # Readable means closed, by the client or by `stop`.

    def log_message(self, *arguments):
        pass


def numbered(request):
    """Replies of two tokens, no two alike."""
    return [f"reply {request.number}.{choice}" for choice in range(request.n)]
