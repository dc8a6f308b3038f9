"""A search for other tests to kill. It appends each call and each reported result to a log.

Usage: logged_search.py MODE BUDGET SECONDS_A_CALL [LARGEST_FILE_SIZE]
"""

import asyncio
import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import treequest as tq


def log(*words):
    with open("log", "a", encoding="ascii") as file:  # noqa: PTH123
        file.write(" ".join(words) + "\n")


def generate(seconds, parent):
    log("call")
    time.sleep(seconds * random.uniform(0.5, 1))
    return tq.Result(os.urandom(500).hex(), random.random(), cost=1)


def with_a_forked_child(seconds, parent):
    fork = multiprocessing.get_context("fork")
    has_begun = fork.Event()
    child = fork.Process(target=lambda: (has_begun.set(), time.sleep(600)))
    child.start()
    if sys.argv[1].endswith("forwarding"):  # Python drops a signal for one that comes during the fork
        has_begun.wait()
    child.terminate()
    child.join()
    return generate(seconds, parent)


def program_passes(run, seconds, answer):
    """Every answer is correct, unless its test is ended from outside."""
    return run(["sh", "-c", f"echo call >> log; exec sleep {seconds}"], timeout=600).returncode == 0


def posed(mode, seconds):
    passes = partial(program_passes, tq.run_command if mode == "run_command" else subprocess.run, seconds)
    if mode == "evaluator":
        return tq.Problem(lambda parent: os.urandom(8).hex(), passes)
    if mode == "pool":
        pool = ProcessPoolExecutor(4, multiprocessing.get_context("spawn"))
        list(pool.map(time.sleep, [0.2] * 4))
        return lambda parent: ("correct", pool.submit(generate, 5 * seconds, None).exception() is None)
    if mode in ("subprocess", "run_command"):
        return lambda parent: ("correct", passes(None))
    return partial(with_a_forked_child if mode == "fork" else generate, seconds)


def executor(mode):
    if mode == "dask":
        from distributed import Client

        return Client(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None).get_executor()
    if mode == "processes":
        pool = ProcessPoolExecutor(6)  # used before, and with idle workers
        list(pool.map(abs, range(20)))
        return pool
    return None


def search_and_print(mode, budget, seconds, checkpoint="run.db"):
    options = {
        "budget": budget,
        "concurrency": 1 if mode == "inline" else 4,
        "checkpoint": checkpoint,
        "on_result": lambda state, trial: log("result", trial.trial_id),
        "executor": executor(mode),
        "rescores": 0,
    }
    if mode == "max_cost":
        options |= {"budget": None, "max_cost": budget, "concurrency": 16}
    search = (lambda *a, **k: asyncio.run(tq.asearch(*a, **k))) if mode == "async" else tq.search
    try:
        result, ending = search(posed(mode, seconds), **options), "finished"
    except (KeyboardInterrupt, tq.SearchError) as error:
        result, ending = error.result, repr(error)
    os.write(1, json.dumps({"ending": ending, "calls": result.calls, "answers": result.state.size}).encode() + b"\n")


if __name__ == "__main__":
    mode, budget, seconds, *size = sys.argv[1:]
    if size:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (int(size[0]),) * 2)
    if mode.endswith(" forwarding"):
        mode = mode.removesuffix(" forwarding")
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    if mode == "joined":
        thread = threading.Thread(target=search_and_print, args=(mode, int(budget), float(seconds)))
        thread.start()
        thread.join()
    elif mode == "searches":
        with ThreadPoolExecutor(2) as threads:
            for number in range(4):
                threads.submit(search_and_print, mode, int(budget), float(seconds), f"{number}.db")
    else:
        search_and_print(mode, int(budget), float(seconds))
