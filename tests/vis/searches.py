"""Searches of known shapes for the pictures' tests."""

import random

import treequest as tq
from treequest.algos.base import ANY_SCORE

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


def grown(*nodes, root_state=None):
    """A state from (parent id, state, score) or (parent id, state, score, action), ids counting from 0."""
    algo = Given()
    state = algo.init_tree(root_state=root_state)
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
