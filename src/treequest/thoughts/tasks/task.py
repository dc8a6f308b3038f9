"""The base class of a task, and the settings of a search on it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, get_args, get_origin

from treequest.common import checks
from treequest.thoughts import methods
from treequest.thoughts.files import lines_of, parse_rows
from treequest.thoughts.methods import Sampler
from treequest.thoughts.reading import after_label, final_answer, read_list
from treequest.thoughts.run import ProblemT, ThoughtPath
from treequest.thoughts.search import Evaluate, Propose

Style = Literal["standard", "cot"]

ASK_FOR_VERDICT = "Think briefly, then end with one word on a line of its own: sure, likely or impossible."


@dataclass(frozen=True)
class Settings:
    """How to search. The names that the paper's program has are kept."""

    search: Literal["bfs", "dfs", "naive"] = "bfs"
    prompt_sample: Style = "cot"
    method_generate: Literal["sample", "propose"] = "propose"
    method_evaluate: Literal["value", "vote"] = "value"
    method_select: Literal["greedy", "sample"] = "greedy"
    n_generate_sample: int = 1
    n_evaluate_sample: int = 3
    n_select_sample: int = 5
    steps: int = 4
    max_proposals: int | None = None
    max_children: int = 3
    prune_below: float | None = methods.HOPELESS
    """For DFS only."""
    max_nodes: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind in Settings.__annotations__.items():
            setting = getattr(self, name)
            if get_origin(kind) == get_origin(Style):
                checks.one_of(setting, name, get_args(kind))
            elif name.startswith(("n_", "max_", "steps")) and setting is not None:
                checks.whole_number(setting, name)


class Task(ABC, Generic[ProblemT]):
    """Problems, prompts and a check. A subclass writes three methods, and replaces whatever else it wants to.

    The default prompts are built from `describe` and `thought`.
    """

    settings = Settings()
    thought = "one step of the solution"
    """What one thought is, in words that finish "A step is ..."."""
    baseline_samples = 10
    usual_range: range | None = None
    """The problems that a run takes when it is given no range."""

    @abstractmethod
    def problems(self) -> Sequence[ProblemT]: ...

    @abstractmethod
    def describe(self, problem: ProblemT) -> str:
        """The problem as the model is to read it, without its answer."""

    @abstractmethod
    def check(self, problem: ProblemT, output: str) -> bool:
        """Whether an output is right. It is for scoring only, so it may use an answer key."""

    def verify(self, problem: ProblemT, path: ThoughtPath) -> bool:
        """Whether the search can stop at this path. It steers the search, so it must use no answer key."""
        return False

    def score(self, problem: ProblemT, output: str, chat: Sampler | None = None) -> dict[str, float]:
        """The measures of an output, `solved` first."""
        return {"solved": float(self.check(problem, output))}

    def output(self, problem: ProblemT, path: ThoughtPath) -> str:
        return "\n".join(path)

    def final_answer(self, output: str) -> Hashable:
        """The part of a whole answer that a majority vote compares, or None where there is no answer."""
        return (final_answer(output) or "").rstrip(".!") or None

    def key(self, problem: ProblemT, path: ThoughtPath) -> Hashable:
        """Equal for paths of one length that reach the same state, which are then merged."""
        return path

    def read(self, file: str | os.PathLike[str]) -> Sequence[ProblemT]:
        """The problems in a file; by default one a line."""
        return parse_rows(file, lines_of(file), self.parse)

    def parse(self, text: str) -> Any:
        """The problem that a line of a file or `--problem` gives. Raise `ValueError` for a bad one."""
        return text

    def answer_prompt(self, problem: ProblemT, style: Style) -> str:
        how = "Work step by step, and put the answer on the last line." if style == "cot" else "Give only the answer."
        return f"{self.describe(problem)}\n\n{how}"

    def sample_prompt(self, problem: ProblemT, path: ThoughtPath, style: Style) -> str:
        how = 'Reason briefly, then write "Next:" and the next step.' if style == "cot" else "Write only the next step."
        return f"{self._progress(problem, path)}\n\nA step is {self.thought}. {how}"

    def propose_prompt(self, problem: ProblemT, path: ThoughtPath) -> str:
        return (
            f"{self._progress(problem, path)}\n\nA step is {self.thought}. "
            "List several different steps that could come next, one a line, and nothing else."
        )

    def value_prompt(self, problem: ProblemT, path: ThoughtPath) -> str | Sequence[str]:
        return f"{self._progress(problem, path)}\n\nCan these steps lead to a solution? {ASK_FOR_VERDICT}"

    def vote_prompt(self, problem: ProblemT, paths: list[ThoughtPath]) -> str:
        choices = "\n\n".join(f"Choice {number}:\n{self.output(problem, path)}" for number, path in enumerate(paths, 1))
        return (
            f"{self.describe(problem)}\n\nHere are {len(paths)} attempts, which may be unfinished.\n\n{choices}\n\n"
            'Compare them briefly, and end with "Best choice:" and the number of the most promising one.'
        )

    def read_proposals(self, problem: ProblemT, path: ThoughtPath, reply: str) -> Sequence[str | tuple[str, float]]:
        return read_list(reply)

    def read_sample(self, problem: ProblemT, path: ThoughtPath, reply: str) -> str | None:
        """By default, the first proposal after "Next:"."""
        for proposal in self.read_proposals(problem, path, after_label(reply, "Next")):
            return proposal if isinstance(proposal, str) else proposal[0]
        return None

    def generator(self, chat: Sampler, settings: Settings) -> Propose[ProblemT]:
        n = settings.n_generate_sample
        if settings.method_generate == "propose":
            return methods.propose(chat, self.propose_prompt, settings.max_proposals, n=n, read=self.read_proposals)
        style = settings.prompt_sample
        return methods.sample(
            chat, lambda problem, path: self.sample_prompt(problem, path, style), n, read=self.read_sample
        )

    def evaluator(self, chat: Sampler, settings: Settings) -> Evaluate[ProblemT]:
        if settings.method_evaluate == "vote":
            return methods.vote(chat, self.vote_prompt, settings.n_evaluate_sample)
        return methods.value(chat, self.value_prompt, settings.n_evaluate_sample)

    def _progress(self, problem: ProblemT, path: ThoughtPath) -> str:
        return "\n".join([self.describe(problem), "", "Steps so far:", *(path or ["(none)"])])
