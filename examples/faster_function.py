"""Make a function faster, timed by the real clock while another process loads the machine.

Usage: python examples/faster_function.py
A scripted editor stands in for a model, so this needs none. Its edits help, do nothing, slow things down or break them.
"""

import itertools
import subprocess
import sys
import time

import treequest as tq

ORIGINAL = """
def primes_below(limit):
    primes = []
    for n in range(2, limit):
        is_prime = True
        for divisor in range(2, n):
            if n % divisor == 0:
                is_prime = False
        if is_prime:
            primes.append(n)
    return primes
"""
EDITS = [
    ("is_prime = False\n", "is_prime = False; break\n"),
    ("range(2, n)", "range(2, int(n**0.5) + 1)"),
    ("range(2, n)", "range(2, int(n**0.5))"),  # quick, and wrong
    ("n % divisor == 0", "not n % divisor"),
    ("n % divisor == 0", "divmod(n, divisor)[1] == 0"),
    ("primes.append(n)", "primes = sorted([*primes, n])"),
    ("primes = []", "primes = list()"),
    ("is_prime = True", "is_prime = bool(n)"),
    ("return primes", "return found"),  # a crash
]
BUSY = "import random, time\nwhile True: sum(range(random.randrange(10**6))); time.sleep(random.random() / 100)"

edits = itertools.cycle(EDITS)


def edit(code):
    """Make the next edit, or undo it."""
    old, new = next(edits)
    return code.replace(new, old) if new in code else code.replace(old, new)


def run(code, limit):
    names = {}
    exec(code, names)  # only ever this file's own text; a model's code belongs in tq.run_command(..., sandbox=True)
    began = time.perf_counter()
    primes = names["primes_below"](limit)
    return primes, (time.perf_counter() - began) * 1000


def milliseconds(limit):
    expected, _ = run(ORIGINAL, limit)

    def evaluate(code):
        try:
            primes, taken = run(code, limit)
        except Exception as error:
            return tq.Rejected(repr(error))
        return taken if primes == expected else tq.Rejected("The primes are wrong.")

    return evaluate


problem = tq.Problem(edit, milliseconds(1000), start=ORIGINAL, minimize=True, holdout=milliseconds(1500))
with subprocess.Popen([sys.executable, "-c", BUSY]) as load:
    try:
        result = tq.search(problem, budget=45, eval_concurrency=1, seed=0)
    finally:
        load.kill()

print(f"Best answer, {result.best_score:.2f} ms: {result.best_state}")
print("Saved {:.2f} ms (95% interval: {:.2f} to {:.2f}).".format(result.gain, *result.gain_interval))
print(f"On an input that the search never saw, it saves {result.holdout_gain:.2f} ms.")
