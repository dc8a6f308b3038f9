"""Improve a function until it passes its tests.

Usage: python examples/unit_tests.py MODEL [MODEL ...]
This runs code that a model wrote, with your rights. Use a container, or a machine that holds nothing of value.
"""

import re
import subprocess
import sys
import tempfile

import treequest as tq
from treequest.llm import Chat, refiner

TASK = "Write a Python function roman(n) that gives n, from 1 to 3999, as a Roman numeral. Reply with one code block."
CASES = {1: "I", 4: "IV", 9: "IX", 14: "XIV", 40: "XL", 90: "XC", 400: "CD", 1994: "MCMXCIV", 3999: "MMMCMXCIX"}


def evaluate(reply):
    """Code that crashes or loops gets a low score and the reason, so that the next attempt can mend it."""
    blocks = re.findall(r"```\w*\n(.*?)```", reply, re.DOTALL)
    program = (blocks[-1] if blocks else reply) + f"\nfor n in {list(CASES)}: print('RESULT', n, roman(n))"
    with tempfile.TemporaryDirectory() as folder:
        try:
            command = [sys.executable, "-I", "-X", "utf8", "-"]
            options = {"capture_output": True, "encoding": "utf-8", "errors": "replace"}
            run = subprocess.run(command, input=program, cwd=folder, timeout=5, **options)
        except subprocess.TimeoutExpired:
            return 0.0, "The code did not finish in 5 seconds."
    given = {int(n): text for n, text in re.findall(r"^RESULT (\d+) (.*)$", run.stdout, re.MULTILINE)}
    wrong = [f"roman({n}) gave {given.get(n)}, not {right}." for n, right in CASES.items() if given.get(n) != right]
    return 1 - len(wrong) / len(CASES), "\n".join([*wrong[:3], run.stderr[-500:]])


if len(sys.argv) < 2:
    sys.exit(__doc__)

generators = {model: refiner(Chat(model), TASK, evaluate) for model in sys.argv[1:]}
result = tq.search(generators, budget=30, concurrency=4, target=1.0)
print(f"Best answer ({result.best_score:.2f}, {result.calls} calls): {result.best_state}")
