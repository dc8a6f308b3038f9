"""What a `Chat` adds to a request, and whether a search reports what a mock server bills: python -m benchmarks.chat"""

import random
import tempfile
import time
from functools import partial
from pathlib import Path

import treequest as tq
from tests.chat_server import ChatServer, Writing, numbered
from treequest.llm import Chat, refiner


def writer(chat):
    return refiner(chat, "task", lambda text: 0.5, refine_prompt=lambda task, parent: task)


def cpu_milliseconds(function, count):
    started = time.process_time()
    function()
    return 1000 * (time.process_time() - started) / count


def requests():
    with ChatServer() as server:
        chat = Chat("m", base_url=server.url)
        chat("warm")
        shared = cpu_milliseconds(lambda: [chat("task") for _ in range(300)], 300)
        built = cpu_milliseconds(lambda: [Chat("m", base_url=server.url)("task") for _ in range(300)], 300)
    print(f"CPU a request, the mock server's included: {shared:.1f} ms; with a new Chat for each, {built:.1f} ms")


def replays(count):
    with ChatServer(numbered) as server, tempfile.TemporaryDirectory() as folder:
        new_chat = partial(Chat, "m", base_url=server.url, cache=Path(folder, "replies"))
        new_chat()("task", n=count)
        search = partial(tq.search, lambda parent: (new_chat()("task")[0], 0.5), tq.ABMCTSA(), budget=count)
        print(f"CPU a call, replaying {count} with a new Chat for each: {cpu_milliseconds(search, count):.1f} ms")


def narrow_server(latency=0.25):
    with ChatServer(numbered, latency=latency, capacity=8) as server:
        started = time.monotonic()
        result = tq.search(writer(Chat("m", base_url=server.url)), budget=128, concurrency=64)
        pace = 128 / 8 * latency / (time.monotonic() - started)
    print(f"A server that takes 8 at once: {result.state.size} answers of 128, at {pace:.0%} of its pace")


def timeouts():
    luck = random.Random(0)

    def mostly_slow(request):
        time.sleep(2.5 if luck.random() < 0.7 else 0)
        return numbered(request)

    with ChatServer(mostly_slow) as server:
        chat = Chat("m", base_url=server.url, prices=(5e3, 5e3), max_tokens=2)
        result = tq.search(writer(chat), max_cost=1, concurrency=32, timeout=1)
    print(f"70% of calls time out, max_cost=1: reported {result.cost:.2f}, billed {0.015 * len(server.requests):.2f}")


def long_calls(whose):
    with ChatServer(lambda request: Writing(10_000 if request.number % 4 == 3 else 100, 500)) as server:
        timeout = {"timeout": 2}
        chat = Chat("m", base_url=server.url, prices=(100, 100), **(timeout if whose == "chat" else {}))
        result = tq.search(writer(chat), max_cost=0.4, **(timeout if whose == "search" else {}))
        time.sleep(0.5)  # for the server to see the last hang-up
    bill = f"reported {result.cost:.2f}, billed {server.billed / 1e4:.2f}"
    print(f"One call in four writes until the {whose}'s timeout, max_cost=0.4: {bill}")


if __name__ == "__main__":
    requests()
    replays(200)
    replays(2000)
    narrow_server()
    timeouts()
    long_calls("search")
    long_calls("chat")
