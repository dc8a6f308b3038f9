"""Chat models: a client with usage, cost and recorded replies, a generator that refines answers, and a judge."""

from treequest.llm.chat import Chat
from treequest.llm.code import code_in
from treequest.llm.errors import ChatError
from treequest.llm.judging import Judge, judge
from treequest.llm.refine import Answer, Refiner, refiner
from treequest.llm.reply import ChatWarning, Reply, Usage

__all__ = [
    "Answer",
    "Chat",
    "ChatError",
    "ChatWarning",
    "Judge",
    "Refiner",
    "Reply",
    "Usage",
    "code_in",
    "judge",
    "refiner",
]
