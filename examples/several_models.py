"""Let the search learn which model is worth its price, within a limit on money.

Usage: python examples/several_models.py MODEL:INPUT_PRICE:OUTPUT_PRICE ...   (prices are for a million tokens)
A model that the server refuses, as it will a misspelt one, is dropped and uses none of the budget.
"""

import sys
from collections import Counter

import treequest as tq
from treequest.demo.story import Writer
from treequest.llm import Chat

if len(sys.argv) < 2:
    sys.exit(__doc__)

writers = {}
for argument in sys.argv[1:]:
    model, input_price, output_price = argument.rsplit(":", 2)
    writers[argument] = Writer(Chat(model, prices=(float(input_price), float(output_price)), max_tokens=30))

result = tq.search(writers, budget=12, concurrency=4, max_cost=0.05, timeout=120)
print(f"Best answer ({result.best_score:.2f}, for {result.cost:.5f}): {result.best_state}")
print("Answers by model:", dict(Counter(node.action for node in result.state.tree.get_nodes()[1:])))
