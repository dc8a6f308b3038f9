"""Improve a function until it passes its tests.

Usage: python examples/unit_tests.py MODEL [MODEL ...]
The model's code runs in a sandbox, which needs Linux and bubblewrap.
"""

import re
import sys

import treequest as tq
from treequest.llm import Chat, code_in, refiner

TASK = "Write a Python function roman(n) that gives n, from 1 to 3999, as a Roman numeral. Reply with one code block."
CASES = {1: "I", 4: "IV", 9: "IX", 14: "XIV", 40: "XL", 90: "XC", 400: "CD", 1994: "MCMXCIV", 3999: "MMMCMXCIX"}


def evaluate(reply):
    """The share of tests passed. Code that crashes or loops is rejected with the reason, so that it can be repaired."""
    program = code_in(reply) + f"\nfor n in {list(CASES)}: print('RESULT', n, roman(n))"
    run = tq.run_command([sys.executable, "-I", "-X", "utf8", "-"], input=program, timeout=5, sandbox=True)
    if run.timed_out:
        return tq.Rejected("The code did not finish in 5 seconds.")
    if run.returncode:
        return tq.Rejected(run.stderr[-500:])
    given = {int(n): text for n, text in re.findall(r"^RESULT (\d+) (.*?)\r?$", run.stdout, re.MULTILINE)}
    wrong = [f"roman({n}) gave {given.get(n)}, not {right}." for n, right in CASES.items() if given.get(n) != right]
    return 1 - len(wrong) / len(CASES), "\n".join(wrong[:3])


if len(sys.argv) < 2:
    sys.exit(__doc__)

problem = tq.Problem({model: refiner(Chat(model), TASK) for model in sys.argv[1:]}, evaluate)
result = tq.search(problem, budget=30, concurrency=4, target=1.0)
print(f"Best answer ({result.best_score:.2f}, {result.calls} calls): {result.best_state}")
