"""Drive AB-MCTS-M by hand around a chat model, with two actions and four calls at a time.

Set TREEQUEST_MODEL to a model's name, and OPENAI_BASE_URL and OPENAI_API_KEY for its server.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import treequest as tq
from treequest.demo.story import Writer
from treequest.llm import Chat

model = os.environ["TREEQUEST_MODEL"]
writers = {
    "careful": Writer(Chat(model, temperature=0.3, max_tokens=30)),
    "daring": Writer(Chat(model, temperature=1.0, max_tokens=30)),
}

algo = tq.ABMCTSM()
state = algo.init_tree()
with ThreadPoolExecutor(4) as pool:
    for _ in range(4):
        state, trials = algo.ask_batch(state, 4, list(writers))
        calls = [pool.submit(writers[trial.action], trial.parent_state) for trial in trials]
        for trial, call in zip(trials, calls, strict=True):
            if error := call.exception():
                state = algo.fail(state, trial.trial_id, error)
            else:
                state = algo.tell(state, trial.trial_id, call.result())

story, score = tq.top_k(state, algo, k=1)[0]
print(f"Best answer ({score:.2f}): {story}")
print("The page:", tq.render(state, "out/ask_and_tell", format="html"))
