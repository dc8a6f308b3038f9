"""Creative writing: a coherent passage whose paragraphs end with given, unrelated sentences."""

import re
import statistics
from collections.abc import Sequence
from functools import partial

from treequest.llm.reading import read_text
from treequest.thoughts.methods import Method, Sampler
from treequest.thoughts.reading import after_label, read_score
from treequest.thoughts.run import ThoughtPath
from treequest.thoughts.tasks.sentences import split_sentences
from treequest.thoughts.tasks.task import Settings, Style, Task

_PROBLEMS = (
    "The ferry left without its captain. Nobody had told the bees about the election. "
    "She paid for the piano in coins. By morning the map was wrong again.",
    "My uncle keeps his receipts in the freezer. The second moon turned out to be a rumour. "
    "He apologised to the ladder. We have not eaten soup since.",
    "The library smelled faintly of oranges. A goat is a poor judge of character. "
    "They measured the bridge twice and got three answers. It was the last stamp in the country.",
    "Rain fell on only one side of the street. The dentist had always wanted to be a lighthouse keeper. "
    "Nothing in the manual mentioned feathers. So we voted to keep the echo.",
    "The chess club met in the lift. Her passport listed a town that no longer existed. "
    "Every clock in the shop was honest except one. I still have the other glove.",
)

_MOST_SENTENCES = 8
_COHERENCE_MARKS = 5


class CreativeWriting(Task[str]):
    """A problem is a line of sentences, usually four. The first thought is a plan, and the second the passage."""

    settings = Settings(
        method_generate="sample",
        method_evaluate="vote",
        n_generate_sample=5,
        n_evaluate_sample=5,
        n_select_sample=1,
        steps=2,
    )

    def problems(self) -> Sequence[str]:
        return _PROBLEMS

    def describe(self, problem: str) -> str:
        endings = split_sentences(problem)
        listed = "\n".join(f"Paragraph {number} ends: {ending}" for number, ending in enumerate(endings, 1))
        return (
            f"The task is one coherent passage of {len(endings)} short paragraphs, with a blank line between them. "
            f"Each must end with its given sentence, word for word.\n{listed}"
        )

    def check(self, problem: str, output: str) -> bool:
        """Whether there is a paragraph for each sentence, and ends with it. A title is passed over."""
        endings = [_words(sentence) for sentence in split_sentences(problem)]
        passage = _passage(output)
        for gap in (r"\n\s*\n", r"\n"):
            paragraphs = [part.strip() for part in re.split(gap, passage) if re.search(r"\w", part)]
            if len(paragraphs) == len(endings) + 1 and _is_title(paragraphs[0]):
                del paragraphs[0]
            if len(paragraphs) == len(endings):
                return all(_words(part).endswith(ending) for part, ending in zip(paragraphs, endings, strict=True))
        return False

    def score(self, problem: str, output: str, chat: Sampler | None = None) -> dict[str, float]:
        """Also `coherence`, the mean of five marks from 1 to 10, when `chat` gives any that can be read."""
        scores = super().score(problem, output)
        if chat is not None and (passage := _passage(output)):
            prompt = (
                f"{passage}\n\nHow well does the passage above hold together as one piece of writing? Comment "
                'briefly, and end with "Score:" and a whole number from 1 (disjointed) to 10 (seamless).'
            )
            if marks := Method(chat, _COHERENCE_MARKS).ask(prompt, partial(read_score, out_of=10)):
                scores["coherence"] = statistics.fmean(marks)
        return scores

    def output(self, problem: str, path: ThoughtPath) -> str:
        return path[-1] if path else ""

    def parse(self, text: str) -> str:
        sentences = split_sentences(text)
        if not 2 <= len(sentences) <= _MOST_SENTENCES:
            raise ValueError(
                f"a problem is 2 to {_MOST_SENTENCES} sentences on one line, but {text.strip()!r:.60} has "
                f"{len(sentences)}. End each with its full stop, or put | between them."
            )
        problem = " ".join(sentences)
        return problem if split_sentences(problem) == sentences else " | ".join(sentences)

    def answer_prompt(self, problem: str, style: Style) -> str:
        how = 'First write "Plan:" and a plan. Then write "Passage:" and' if style == "cot" else "Write only"
        return f"{self.describe(problem)}\n\n{how} the passage."

    def sample_prompt(self, problem: str, path: ThoughtPath, style: Style) -> str:
        if not path and style == "standard":
            return self.answer_prompt(problem, style)
        if not path:
            return f"{self.describe(problem)}\n\nWrite only a brief plan that ties the paragraphs together."
        return f"{self.describe(problem)}\n\nWork from this:\n{path[-1]}\n\nWrite only the finished passage."

    def propose_prompt(self, problem: str, path: ThoughtPath) -> str:
        if path:
            return self.sample_prompt(problem, path, "cot")
        return f"{self.describe(problem)}\n\nList five different plans for it, each on one line, and nothing else."

    def read_proposals(self, problem: str, path: ThoughtPath, reply: str) -> Sequence[str | tuple[str, float]]:
        if not path:
            return super().read_proposals(problem, path, reply)
        passage = self.read_sample(problem, path, reply)
        return [passage] if passage else []

    def read_sample(self, problem: str, path: ThoughtPath, reply: str) -> str:
        return after_label(reply, "Passage") if path else reply


def _passage(output: str) -> str:
    return after_label(read_text(output).text, "Passage")


def _words(text: str) -> str:
    """The words alone, each after a space, since a model changes quotation marks and adds emphasis."""
    return "".join(f" {word}" for word in re.findall(r"[^\W_]+", text.casefold()))


def _is_title(paragraph: str) -> bool:
    return "\n" not in paragraph and len(paragraph) < 100 and not paragraph.rstrip('*_"”').endswith((".", "!", "?"))
