"""Tree of Thoughts on any function from a prompt to a reply, with no task to write."""

import re
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from treequest.common import checks
from treequest.llm import Chat
from treequest.state import SearchState
from treequest.thoughts.calls import each
from treequest.thoughts.methods import Method, any_text
from treequest.thoughts.reading import read_score
from treequest.thoughts.run import Run, ThoughtPath
from treequest.thoughts.search import SearchStopped, bfs

_FINAL_ANSWER = re.compile(r"\bfinal answer[*_ ]{0,3}(?::|is\b)|^[#*_ ]{0,6}answer[*_]{0,2}:|\\boxed\{", re.I | re.M)


@dataclass
class Thought:
    thought_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    content: str = ""
    parent_id: str | None = None
    score: float = 0.0
    depth: int = 0
    is_terminal: bool = False


class TreeOfThoughtsAgent:
    """Searches level by level, and expands every thought that scores `prune_threshold` or more.

    Attributes:
        thoughts: Every thought by its id. A search's root is the problem, at depth 0.
    """

    def __init__(
        self,
        llm_fn: Callable[[str], str] | Chat,
        breadth: int = 3,
        depth_limit: int = 3,
        prune_threshold: float = 0.3,
        *,
        concurrency: int = 1,
    ) -> None:
        self.llm_fn = llm_fn
        self.breadth = checks.whole_number(breadth, "breadth")
        self.depth_limit = checks.whole_number(depth_limit, "depth_limit")
        self.prune_threshold = checks.real_number(prune_threshold, "prune_threshold")
        self.concurrency = checks.whole_number(concurrency, "concurrency")
        self.thoughts: dict[str, Thought] = {}
        self._run = Run("")
        self._model = Method(llm_fn if isinstance(llm_fn, Chat) else lambda prompt, n, stop: [self._reply(prompt)])

    @property
    def unreadable(self) -> int:
        """How many replies were empty, or held no score."""
        return self._model.unreadable

    @property
    def state(self) -> SearchState[str]:
        """The last search, for `treequest.render`."""
        return self._run.as_state(lambda thought_id: self.thoughts[thought_id].content)

    def expand(self, parent: Thought) -> list[Thought]:
        """`breadth` children, each from a call of its own that sees its elder siblings."""
        self.thoughts.setdefault(parent.thought_id, parent)
        children: list[Thought] = []
        depth = parent.depth + 1

        def add_child(_: int) -> None:
            prompt = self._step_prompt(parent, children)
            for content in self._model.ask(prompt, str, any_text):
                final = depth >= self.depth_limit or bool(_FINAL_ANSWER.search(content))
                child = Thought(content=content, parent_id=parent.thought_id, depth=depth, is_terminal=final)
                self.thoughts[child.thought_id] = child
                children.append(child)

        list(each(add_child, range(self.breadth)))
        return children

    def evaluate(self, thought: Thought, problem: str) -> float:
        """Score the path to a thought from 0 to 1. One whose score cannot be read is not pruned."""
        prompt = (
            f"Problem: {problem}\n\nReasoning so far:\n{_numbered(self.best_path(thought) or [thought.content])}\n\n"
            "Rate how likely this reasoning is to be right and to solve the problem. "
            "Reply with a score between 0 and 1, and nothing else."
        )
        scores = self._model.ask(prompt, read_score)
        thought.score = scores[0] if scores else self._neutral_score()
        return thought.score

    def bfs(self, problem: str) -> Thought | None:
        """The terminal thought with the highest score, or None when all were pruned."""
        root = Thought(content=problem)
        self.thoughts[root.thought_id] = root

        # The search runs on ids, so that two thoughts with the same words stay two.
        def propose(problem: str, path: ThoughtPath) -> list[str]:
            parent = self.thoughts[path[-1]] if path else root
            children = {} if parent.is_terminal else {child.thought_id: child for child in self.expand(parent)}
            self.thoughts.update(children)
            return list(children)

        def evaluate(problem: str, paths: list[ThoughtPath]) -> list[float]:
            level = [self.thoughts[path[-1]] for path in paths]
            for thought, score in zip(level, each(lambda one: self.evaluate(one, problem), level), strict=True):
                thought.score = self._neutral_score() if score is None else score
            return [thought.score for thought in level]

        try:
            run = bfs(
                problem,
                propose,
                evaluate,
                steps=self.depth_limit,
                breadth=sys.maxsize,
                concurrency=self.concurrency,
                prune_below=self.prune_threshold,
            )
        except SearchStopped as stopped:
            self._run = stopped.run
            raise
        ends = [
            path for path, one in run.candidates.items() if one.fate == "kept" and self.thoughts[path[-1]].is_terminal
        ]
        run.outputs = sorted(ends, key=lambda path: self.thoughts[path[-1]].score, reverse=True)
        self._run = run
        return self.thoughts[run.outputs[0][-1]] if ends else None

    def best_path(self, terminal: Thought) -> list[str]:
        """The contents from the first thought to this one. The problem is not a thought."""
        return [thought.content for thought in self._lineage(terminal) if thought.depth or thought.parent_id]

    def _lineage(self, thought: Thought) -> list[Thought]:
        lineage = [thought]
        while lineage[-1].parent_id in self.thoughts:
            lineage.append(self.thoughts[lineage[-1].parent_id])
        return lineage[::-1]

    def _step_prompt(self, parent: Thought, siblings: list[Thought]) -> str:
        problem, *steps = (thought.content for thought in self._lineage(parent))
        parts = [f"Problem: {problem}"]
        if steps:
            parts.append(f"Steps so far:\n{_numbered(steps)}")
        if siblings:
            parts.append("Take a different approach from these:\n" + "\n".join(f"- {one.content}" for one in siblings))
        if parent.depth + 1 >= self.depth_limit:
            parts.append('Write the last step, and end with "Final answer:" and the answer.')
        else:
            parts.append(
                'Write the next step only. If it settles the problem, end with "Final answer:" and the answer.'
            )
        return "\n\n".join(parts)

    def _reply(self, prompt: str) -> str:
        reply: object = self.llm_fn(prompt)
        if isinstance(reply, list) and reply:  # as from `lambda prompt: chat(prompt)`
            reply = reply[0]
        if not isinstance(reply, str | None):
            raise TypeError(f"llm_fn must return the reply's text, not {reply!r:.80}.")
        return reply or ""

    def _neutral_score(self) -> float:
        return max(0.5, self.prune_threshold)


def _numbered(steps: list[str]) -> str:
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
