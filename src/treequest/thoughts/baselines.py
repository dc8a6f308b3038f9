"""Whole answers with no search: input-output and chain-of-thought sampling, and the ways to choose among samples."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from treequest.thoughts.calls import note_unreadable
from treequest.thoughts.methods import ChatFunction
from treequest.thoughts.reading import final_answer, without_thinking
from treequest.thoughts.run import Problem
from treequest.thoughts.tasks.task import Task


def input_output(chat: ChatFunction, task: Task[Problem], problem: Problem, n: int = 1) -> list[str]:
    """`n` answers given straight away."""
    return whole_answers(chat, task.answer_prompt(problem, "standard"), n)


def chain_of_thought(chat: ChatFunction, task: Task[Problem], problem: Problem, n: int = 1) -> list[str]:
    """`n` answers, each after its reasoning."""
    return whole_answers(chat, task.answer_prompt(problem, "cot"), n)


def whole_answers(chat: ChatFunction, prompt: str, n: int) -> list[str]:
    """All `n` samples: an empty one stays, as a wrong answer."""
    answers = [without_thinking(reply) for reply in chat(prompt, n, None)]
    note_unreadable([answer for answer in answers if not answer])
    return answers


def majority(outputs: Sequence[str], key: Callable[[str], Hashable] = final_answer) -> str:
    """The first output that gives the commonest answer. One whose `key` is None, or that is empty, does not vote."""
    answers = {output: key(output) for output in set(outputs) if output.strip()}
    votes = Counter(answer for output in outputs if (answer := answers.get(output)) is not None)
    return max(outputs, key=lambda output: votes[answers.get(output)], default="")


def best_of(outputs: Sequence[str], score: Callable[[str], float]) -> str:
    """The first output with the highest score. Scored by an answer key, it is a bound and not a method."""
    return max(outputs, key=score, default="")
