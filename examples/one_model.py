"""The whole job: a model, a task, a way to score an answer, and a budget.

Set TREEQUEST_MODEL to a model's name, and OPENAI_BASE_URL and OPENAI_API_KEY for its server.
"""

import os

import treequest as tq
from treequest.llm import Chat, refiner

WORDS = ["dog", "river", "bread", "morning", "boat", "rain"]


def evaluate(text):
    missing = [word for word in WORDS if word not in text.lower()]
    return 1 - len(missing) / len(WORDS), f"These words are missing: {', '.join(missing)}."


chat = Chat(os.environ["TREEQUEST_MODEL"], max_tokens=30)
generate = refiner(chat, f"Write one sentence with the words {', '.join(WORDS)}.", evaluate)
result = tq.search(generate, budget=8, concurrency=4, target=1.0)
print(f"Best answer ({result.best_score:.2f}, {result.cost:g} tokens): {result.best_state}")
