"""Chat models: a client with usage, cost and recorded replies, and a generator that refines answers."""

from treequest.llm.chat import Chat
from treequest.llm.refine import Answer, Refiner, refiner
from treequest.llm.reply import ChatError, ChatWarning, Reply, Usage

__all__ = ["Answer", "Chat", "ChatError", "ChatWarning", "Refiner", "Reply", "Usage", "refiner"]
