"""Searches of known shapes for the pictures' tests."""

import math
import random
import subprocess
import sys

import treequest as tq
from treequest.algos.base import ANY_SCORE
from treequest.state import ROOT, Conclusion, Estimate, Evaluation, Header, Record, SearchState

HOSTILE = [
    "std::vector<int> v; if a<b and c>d",
    '<img src=x onerror="window.hacked=1">',
    "</script><script>window.hacked=1</script>",
    "<!--<script>",
    'say "hi" | it\'s [x] {y} (z)',
    "ends with a backslash \\",
    "\\N \\G \\n \\l &amp; &#60; #quot;",
    "`**bold** $$x^2$$ fa:fa-car`",
    "%%{init: {'theme':'dark'}}%%",
    "{{ 7 * 7 }} {% raw %}",
    "emoji 🎉 and 日本語",
]


class Given(tq.Algorithm):
    score_range = ANY_SCORE


def grown(*nodes, root_state=None, start_score=None, minimize=False):
    """A state from (parent id, state, score) or (parent id, state, score, action), ids counting from 0."""
    algo = Given()
    state = algo.init_tree(root_state=root_state, minimize=minimize)
    if start_score is not None:
        state = state.extend([Evaluation(ROOT, start_score, "start", 1.0), Estimate(ROOT, start_score)])
    for parent, node_state, score, *action in nodes:
        state = algo.add(state, (node_state, score), parent=parent, action=action[0] if action else "write")
    return state


def wide(children):
    scores = random.Random(0)
    return grown(*((-1, f"answer {index}", scores.random()) for index in range(children)))


def chain(depth):
    noise = random.Random(0)
    return grown(*((index - 1, f"step {index}", index / depth + noise.gauss(0, 0.01)) for index in range(depth)))


def searched(calls, seed=0):
    """AB-MCTS-A with two actions. Every tenth call fails, one is cancelled, and two are still running."""
    algo, noise = tq.ABMCTSA(), random.Random(seed)
    state = algo.init_tree(seed=seed)
    for call in range(calls):
        state, trial = algo.ask(state, ["small", "large"])
        if call % 10 == 9:
            reply = tq.Result("half an answer", 0.0)
            state = algo.fail(state, trial.trial_id, f"rate limit on call {call}", cost=1.0, result=reply)
            continue
        before = trial.parent_state or {"lines": "", "score": 0.3}
        score = min(1.0, max(0.0, before["score"] + noise.gauss(0.02, 0.1)))
        answer = {"lines": f"{before['lines']}line {call}\n", "score": score}
        state = algo.tell(state, trial.trial_id, tq.Result(answer, score, cost=2.0))
    state, trials = algo.ask_batch(state, 3, ["small", "large"])
    return algo.cancel(state, trials[0].trial_id)


FILES = {"src/tour.py": "def tour():\r\n    return slow()\r\n", "src/moves.py": "SWAPS = 2\n", "README": "Run it."}


def improved():
    """Seconds to minimise, from a start of 10. #2 had a lucky timing, #1 crashed, and #3, its repair, is returned."""
    faster = FILES | {"src/tour.py": "def tour():\r\n    return fast()\r\n"}
    state = grown(
        (-1, faster, 9.0, "small"),
        (0, faster | {"src/moves.py": "SWAPS = \n"}, math.inf, "small"),
        (-1, FILES | {"README": "Walk it."}, 6.0, "large"),
        (1, faster | {"src/moves.py": "SWAPS = 3\n"}, 7.2, "large"),
        root_state=FILES,
        start_score=10.0,
        minimize=True,
    )
    looks = [Evaluation(2, 11.0, "look", 2.0, cost=0.25), Evaluation(3, 6.8, "confirm", 3.0, feedback="all pass")]
    ending = Conclusion("budget", None, 1.8e9, 3, 7.0, (6.5, 7.5), 3.0, (2.25, 3.75), 7.4, 2.5)
    return state.extend([*looks, Estimate(2, 6.5), ending])


def thought(is_format_1=False):
    """A Tree of Thoughts whose first step has the highest value, and whose output is #0, #2, #4."""
    thoughts = [
        (-1, "13 - 9 = 4 (left: 4 4 10), which keeps two small numbers for the end", 0.9, "kept"),
        (-1, "4 + 9 = 13 (left: 10 13 13)", 0.1, "dropped"),
        (0, "10 - 4 = 6 (left: 4 6)", 0.85, "kept"),
        (0, "4 * 4 = 16 (left: 10 16)", 0.0 if is_format_1 else None, "unjudged"),
        (2, "4 * 6 = 24 (left: 24)", 1.9 if is_format_1 else None, "solution"),
    ]
    entries = [
        Record(str(number), parent, fate, 0.0, "COMPLETE", payload=text, score=value)
        for number, (parent, text, value, fate) in enumerate(thoughts)
    ]
    ending = [] if is_format_1 else [Conclusion("solved", None, 1.8e9, 4)]
    return SearchState.build(Header("TreeOfThoughts", {}, None, "4 9 10 13"), [*entries, *ending], asked=5)


def run_until_killed(checkpoint):
    """A real search with a budget of 10, whose process dies with three calls answered and four in flight."""
    program = """
import itertools, os, sys, threading, treequest as tq
calls = itertools.count(1)
def generate(parent):
    call = next(calls)
    if call == 7:
        os._exit(9)
    if call > 3:
        threading.Event().wait()
    return f"answer {call}", 0.5
tq.search(generate, tq.ABMCTSA(), budget=10, concurrency=4, checkpoint=sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", program, checkpoint], timeout=120).returncode == 9
