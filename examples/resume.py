"""A search that survives Ctrl-C, a crash or a kill: stop it at any moment and run it again.

Set TREEQUEST_MODEL to a model's name, and OPENAI_BASE_URL and OPENAI_API_KEY for its server.
`treequest show out/resume.db --watch` follows it from another terminal.
"""

import os

import treequest as tq
from treequest.demo.story import WORDS, missing
from treequest.llm import Chat, refiner


def evaluate(text):
    return 1 - len(missing(text)) / len(WORDS), f"These words are missing: {', '.join(missing(text))}."


chat = Chat(os.environ["TREEQUEST_MODEL"], max_tokens=24)
generate = refiner(chat, f"Write a very short story with the words {', '.join(WORDS)}.", evaluate)
result = tq.search(generate, budget=20, concurrency=4, checkpoint="out/resume.db")
print(f"Best answer ({result.best_score:.2f}, {result.calls} calls): {result.best_state}")
