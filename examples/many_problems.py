"""Ten problems under one limit on money. Kill it at any moment, and run it again: it resumes."""

import os

import treequest as tq
from treequest.llm import Chat, refiner

chat = Chat(os.environ["TREEQUEST_MODEL"], max_tokens=24, prices=(2.5, 10))  # dollars for a million tokens
problems = {
    word: refiner(chat, f"Write a sentence that ends with '{word}'.", lambda text, w=word: text.endswith(f"{w}."))
    for word in ("river", "lamp", "winter", "bread", "engine", "garden", "letter", "island", "mirror", "violin")
}
study = tq.search_many(problems, target=1, max_cost=0.01, concurrency=4, checkpoint="out/many.db")
for word, result in study.items():
    print(f"{word}: {result.best_score} after {result.calls} calls, ${result.cost:.4f}: {str(result.best_state)!r}")
