"""A scriptable OpenAI-compatible chat server on loopback.

    with ChatServer(lambda request: f"answer {request.number}", latency=0.01) as server:
        chat = Chat("model", base_url=server.url)
        server.script(429, "text", HANG, Response(finish_reason="length"))   # the next four requests
        server.stop(); server.start()                                        # the same port
        server.requests                                                      # everything received

A step is a text, a list of texts (one a choice), an HTTP status, `HANG`, `DROP`, a `Response`, or a function
from the `Request` to any of these. A token is a word.
"""

import json
import socket
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()
"""Answer nothing until the server stops."""
DROP = object()
"""Close the connection without an answer."""


@dataclass
class Request:
    number: int
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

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
    raw: bytes | None = None
    """The whole body, in place of a chat completion."""

    def body(self, request):
        if self.raw is not None:
            return self.raw
        if self.status != 200:
            return json.dumps({"error": {"message": self.text}}).encode()
        texts = self.text if isinstance(self.text, list) else [self.text] * request.n
        messages = [{"role": "assistant", "content": text, "refusal": self.refusal} for text in texts]
        body = {"choices": [{"message": message, "finish_reason": self.finish_reason} for message in messages]}
        if self.usage is True:
            said = sum(len(str(text or "").split()) for text in texts)
            body["usage"] = {"prompt_tokens": len(request.prompt.split()), "completion_tokens": said}
        elif self.usage:
            body["usage"] = self.usage
        return json.dumps(body).encode()


class ChatServer:
    """`reply` is the step for every request that the script does not cover; `latency` is in seconds."""

    def __init__(self, reply="ok", *, latency=0.0):
        self.reply = reply
        self.latency = latency
        self.requests = []
        self.most_at_once = 0
        self.port = 0
        self._at_once = 0
        self._script = deque()
        self._lock = threading.Lock()
        self._listener = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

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

    def answer(self, headers, body, stopped):
        """The request and its `Response`, or None to close the connection."""
        with self._lock:
            request = Request(len(self.requests), headers, body)
            self.requests.append(request)
            step = self._script.popleft() if self._script else self.reply
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            step = step(request) if callable(step) else step
            if stopped.wait(None if step is HANG else self.latency) or step is DROP:
                return None
        finally:
            with self._lock:
                self._at_once -= 1
        if isinstance(step, int):
            # The client obeys this header, which keeps its retries quick.
            step = Response(f"scripted status {step}", step, headers={"retry-after-ms": "1"})
        return request, step if isinstance(step, Response) else Response(step)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, owner):
        self.owner = owner
        self.connections = set()
        self.stopped = threading.Event()
        super().__init__(("127.0.0.1", owner.port), _Handler)

    def process_request(self, request, client_address):
        self.connections.add(request)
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
        answered = len(sent) == length and self.server.owner.answer(headers, json.loads(sent), self.server.stopped)
        if not answered:
            self.close_connection = True
            return
        request, response = answered
        body = response.body(request)
        self.send_response(response.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
