"""The examples of scoring, as users run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from chat_server import ChatServer

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(example, *arguments):
    done = subprocess.run([sys.executable, EXAMPLES / example, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_crash_is_fed_back_and_the_search_stops_at_working_code(monkeypatch):
    table = {1: "I", 4: "IV", 9: "IX", 14: "XIV", 40: "XL", 90: "XC", 400: "CD", 1994: "MCMXCIV", 3999: "MMMCMXCIX"}

    def reply(request):
        body = f"{table}[n]" if "ZeroDivisionError" in request.prompt else "1 / 0"
        return f"Here:\n```python\ndef roman(n):\n    return {body}\n```"

    with ChatServer(reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert "Best answer (1.00" in output_of("unit_tests.py", "a", "b")


@pytest.mark.slow
def test_a_function_gets_faster_by_the_real_clock_on_a_loaded_machine():
    output = output_of("faster_function.py")
    assert "int(n**0.5) + 1" in output
    assert float(re.search(r"interval: (\S+) to", output)[1]) > 0
    assert float(re.search(r"it saves (\S+) ms", output)[1]) > 0


@pytest.mark.slow
def test_a_text_gets_better_by_a_noisy_judge(monkeypatch):
    marks = iter(range(10**6))

    def reply(request):
        if "You are a judge" not in request.prompt:
            return f"We are closed on Monday for repairs. ({next(marks)})"
        return f"It could be warmer.\nScore: {(7 if 'We are closed' in request.prompt else 1) + next(marks) % 3}/10"

    with ChatServer(reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        output = output_of("judged_text.py", "model", "8")
    assert "We are closed" in output
    assert 0.4 < float(re.search(r"Gain over the draft: (\S+)", output)[1]) < 0.8


@pytest.mark.slow
@pytest.mark.needs("model")
def test_a_text_under_a_real_judge():
    """A model this small judges at random, so the draft may well be returned."""
    output = output_of("judged_text.py", os.environ["TREEQUEST_MODEL"], "3")
    assert re.search(r"Best answer \([01]\.\d\d\): \S", output)
    assert "No answer was confirmed" in output or "Gain over the draft" in output
