"""A search for other tests to kill. It appends each call and each reported result to a log.

Usage: logged_search.py MODE BUDGET SECONDS_A_CALL [LARGEST_FILE_SIZE]
"""

import asyncio
import json
import os
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import treequest as tq


def log(*words):
    with open("log", "a", encoding="ascii") as file:  # noqa: PTH123
        file.write(" ".join(words) + "\n")


def generate(parent):
    log("call")
    time.sleep(float(sys.argv[3]) * random.uniform(0.5, 1))
    return tq.Result(os.urandom(500).hex(), random.random(), cost=1)


if __name__ == "__main__":
    mode, budget, _, *size = sys.argv[1:]
    if size:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (int(size[0]),) * 2)
    options = {
        "budget": int(budget),
        "concurrency": 1 if mode == "inline" else 4,
        "checkpoint": "run.db",
        "on_result": lambda state, trial: log("result", trial.trial_id),
        "executor": ProcessPoolExecutor(4) if mode == "processes" else None,
    }
    try:
        result = asyncio.run(tq.asearch(generate, **options)) if mode == "async" else tq.search(generate, **options)
        ending = "finished"
    except (KeyboardInterrupt, tq.SearchError) as error:
        result, ending = error.result, repr(error)
    print(json.dumps({"ending": ending, "calls": result.calls, "answers": len(result.state.tree) - 1}))
