"""Use twelve given words in a story of at most fifty. A program can check it, and even a tiny model can improve."""

import re
from dataclasses import dataclass

from treequest.llm import Chat
from treequest.types import FailedCall, Result

WORDS = ("dog", "river", "bread", "morning", "boat", "girl", "rain", "tree", "song", "window", "horse", "fire")
LIMIT = 50


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:'\w+)?", text.lower())


def missing(text: str) -> list[str]:
    """The given words that are not among the first fifty, in the singular or the plural."""
    used = {word.removesuffix("'s").removesuffix("s") for word in _words(text)[:LIMIT]}
    return [word for word in WORDS if word not in used]


@dataclass(frozen=True)
class Writer:
    """A generator: a first sentence at the root, and elsewhere one more with some of the words still missing."""

    chat: Chat
    task: str = f"Use {', '.join(WORDS)} within {LIMIT} words."

    @property
    def cost_unit(self) -> str:
        return self.chat.cost_unit

    @property
    def server(self) -> str:
        return self.chat.server

    def __call__(self, parent: str | None) -> Result[str]:
        story = parent or ""
        request = "Write one short sentence with these words: {}."
        (reply,) = self.chat.replies(
            [
                {"role": "user", "content": request.format("cat, milk, garden, night")},
                {"role": "assistant", "content": "At night the cat drank milk in the garden."},
                {"role": "user", "content": request.format(", ".join(missing(story)[:5]))},
            ]
        )
        if not reply.has_answer:
            raise FailedCall(f"The reply of {self.chat.model} {reply.describe_flaw()}.", reply.cost)
        story = f"{story} {reply.text.strip()}".strip()
        left = missing(story)
        is_finished = not left or len(_words(story)) >= LIMIT
        return Result(story, 1 - len(left) / len(WORDS), reply.cost, terminal=is_finished)
