"""Whole answers with no search: input-output and chain-of-thought sampling, and the ways to choose among samples."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from treequest.thoughts.calls import note_unreadable
from treequest.thoughts.methods import Sampler, any_text, replies_of
from treequest.thoughts.reading import final_answer
from treequest.thoughts.run import ProblemT
from treequest.thoughts.tasks.task import Style, Task


def input_output(chat: Sampler, task: Task[ProblemT], problem: ProblemT, n: int = 1) -> list[str]:
    """`n` answers given straight away."""
    return whole_answers(chat, task, problem, "standard", n)


def chain_of_thought(chat: Sampler, task: Task[ProblemT], problem: ProblemT, n: int = 1) -> list[str]:
    """`n` answers, each after its reasoning."""
    return whole_answers(chat, task, problem, "cot", n)


def whole_answers(chat: Sampler, task: Task[ProblemT], problem: ProblemT, style: Style, n: int) -> list[str]:
    """All `n` samples: one in which no answer is found stays, as a wrong one."""
    answers = [any_text(reply).strip() for reply in replies_of(chat, task.answer_prompt(problem, style), n)]
    note_unreadable([answer for answer in answers if not answer or task.final_answer(answer) is None])
    return answers


def majority(outputs: Sequence[str], key: Callable[[str], Hashable] = final_answer) -> str:
    """The first output that gives the commonest answer. One whose `key` is None, or that is empty, does not vote."""
    answers = {output: key(output) for output in set(outputs) if output.strip()}
    votes = Counter(answer for output in outputs if (answer := answers.get(output)) is not None)
    return max(outputs, key=lambda output: votes[answers.get(output)], default="")


def best_of(outputs: Sequence[str], score: Callable[[str], float]) -> str:
    """The first output with the highest score. Scored by an answer key, it is a bound and not a method."""
    return max(outputs, key=score, default="")
