"""A generator for the searches: a fresh answer at the root, and a better one below any answer."""

import difflib
import inspect
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from treequest.llm.chat import Chat
from treequest.llm.reply import ChatError
from treequest.trial import Trial
from treequest.types import FailedCall, Result

FRESH_PROMPT = "{task}"
REFINE_PROMPT = """\
{task}

Here is an earlier answer:

{answer}

Feedback on it:

{feedback}

Write a better answer. Give the whole of it, and nothing else."""

_FIELDS = ("task", "answer", "feedback")
_FIELD = re.compile(rf"\{{({'|'.join(_FIELDS)})\}}")


@dataclass(frozen=True)
class Answer:
    """A refiner's state. It prints as its text."""

    text: str
    feedback: str = ""

    def __str__(self) -> str:
        return self.text


Evaluate = Callable[[str], float | tuple[float, str]]


@dataclass(frozen=True, eq=False)
class Refiner:
    """What `refiner` returns. It pickles when `evaluate` and the prompts do."""

    chat: Chat
    task: str
    evaluate: Evaluate
    fresh_prompt: str | Callable[[str], str]
    refine_prompt: str | Callable[[str, Answer], str]

    @property
    def cost_unit(self) -> str:
        return self.chat.cost_unit

    def __call__(self, parent: Answer | str | None = None) -> Result[Answer]:
        try:
            (reply,) = self.chat.replies(self.prompt(parent))
        except ChatError as error:
            raise FailedCall(str(error)) from error
        answer, cost = Answer(reply.text), self.chat.cost_of([reply])
        if reply.flaw == "refused" or not reply.text.strip():
            remedy = " before it began. Raise max_tokens" if reply.flaw == "cut off" else ""
            raise FailedCall(f"The reply of {self.chat.model} was {reply.flaw}{remedy}.", cost, answer)
        try:
            score, feedback = _read_verdict(self.evaluate(reply.text))
        except (Exception, SystemExit) as error:  # Code under test may exit, as unittest.main() does.
            raise FailedCall(f"The reply could not be scored: {type(error).__name__}: {error}", cost, answer) from error
        if reply.flaw == "cut off":
            feedback += "\nThe answer was cut off at the length limit."
        return Result(replace(answer, feedback=feedback), score, cost)

    def prompt(self, parent: Answer | str | None = None) -> str:
        """What the model is asked below `parent`. A bare text is an answer that has no feedback yet."""
        if parent is None:
            return (
                self._fill(self.fresh_prompt, Answer(""))
                if isinstance(self.fresh_prompt, str)
                else self.fresh_prompt(self.task)
            )
        answer = parent if isinstance(parent, Answer) else Answer(str(parent), "None yet.")
        if isinstance(self.refine_prompt, str):
            return self._fill(self.refine_prompt, answer)
        return self.refine_prompt(self.task, answer)

    def resume(self, trials: Iterable[Trial[Any]]) -> None:
        """Go on past the recorded replies that these trials used. One that a kill kept from its trial is replayed."""
        used = defaultdict(list)
        for trial in trials:
            answer = trial.result.state if isinstance(trial.result, Result) else trial.result
            if isinstance(answer, Answer):
                used[self.prompt(trial.parent_state)].append(answer.text)
        for prompt, texts in used.items():
            self.chat.skip(prompt, texts)

    def _fill(self, template: str, answer: Answer) -> str:
        # One pass over three names, so that braces in a template, a task or an answer stay text.
        fields = {"task": self.task, "answer": answer.text, "feedback": answer.feedback}
        return _FIELD.sub(lambda match: fields[match[1]], template)


def refiner(
    chat: Chat,
    task: str,
    evaluate: Evaluate,
    *,
    fresh_prompt: str | Callable[[str], str] = FRESH_PROMPT,
    refine_prompt: str | Callable[[str, Answer], str] = REFINE_PROMPT,
) -> Refiner:
    """A generator for `treequest.search` that answers `task`, and improves answers from their feedback.

    Args:
        evaluate: From an answer's text to its score, or to `(score, feedback)`.
        fresh_prompt: A template with `{task}`, or a function of the task.
        refine_prompt: A template with `{task}`, `{answer}` and `{feedback}`, or a function of the task and
            the parent `Answer`.
    """
    if not isinstance(chat, Chat):
        raise TypeError(f"chat must be a Chat, as in refiner(Chat('model-name'), task, evaluate), not {chat!r:.80}.")
    if not isinstance(task, str) or not task.strip():
        raise ValueError(f"task must be the text of the task, not {task!r:.80}.")
    if not callable(evaluate) or inspect.iscoroutinefunction(evaluate):
        raise TypeError(f"evaluate must be a plain function from an answer's text to its score, not {evaluate!r:.80}.")
    with suppress(ValueError):  # A built-in may have no signature.
        try:
            inspect.signature(evaluate).bind("")
        except TypeError as error:
            raise TypeError(f"evaluate must take one argument, the answer's text: {error}.") from None
    for template in (fresh_prompt, refine_prompt):
        for name in re.findall(r"\{(\w+)\}", template) if isinstance(template, str) else ():
            if name not in _FIELDS and (meant := difflib.get_close_matches(name.lower(), _FIELDS, cutoff=0.8)):
                raise ValueError(f"A prompt has {{{name}}}, which would be sent as it is. Write {{{meant[0]}}}.")
    if isinstance(refine_prompt, str) and "{answer}" not in refine_prompt and "{feedback}" not in refine_prompt:
        raise ValueError("refine_prompt has neither {answer} nor {feedback}, so the model would not see the parent.")
    return Refiner(chat, task, evaluate, fresh_prompt, refine_prompt)


def _read_verdict(verdict: Any) -> tuple[float, str]:
    score, feedback = verdict if isinstance(verdict, tuple | list) and len(verdict) == 2 else (verdict, None)
    if not hasattr(score, "__float__") or not math.isfinite(score):
        raise ValueError(f"evaluate must return a score or (score, feedback), not {verdict!r:.80}")
    return float(score), str(feedback or f"It scored {float(score):.3g}, where higher is better.")
