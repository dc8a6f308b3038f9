"""Improve a text by the marks of a model that judges it.

Usage: python examples/judged_text.py MODEL [CALLS]
"""

import sys

import treequest as tq
from treequest.llm import Chat, judge, refiner

TASK = "In one sentence, tell customers that the shop is closed on Monday for repairs and opens again on Tuesday."
RUBRIC = "It is polite and clear, and gives the day, the reason, and when the shop opens again."
DRAFT = "shop shut, dont come"

if len(sys.argv) < 2:
    sys.exit(__doc__)

writer, marker = Chat(sys.argv[1], max_tokens=60), Chat(sys.argv[1], max_tokens=80)
problem = tq.Problem(refiner(writer, TASK), judge(marker, RUBRIC, task=TASK), start=DRAFT)
result = tq.search(problem, budget=int(sys.argv[2]) if sys.argv[2:] else 20, concurrency=4)

print(f"Best answer ({result.best_score:.2f}): {result.best_state}")
if result.best_state == DRAFT:
    print("No answer was confirmed better than the draft.")
elif result.gain_interval:
    print("Gain over the draft: {:.2f} (95% interval: {:.2f} to {:.2f}).".format(result.gain, *result.gain_interval))
