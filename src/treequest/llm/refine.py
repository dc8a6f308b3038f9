"""Generators for the searches: a fresh answer at the root, and a better one below any answer."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack, overload

from treequest.common import checks
from treequest.common.call import current_call
from treequest.common.wording import error_text
from treequest.llm.chat import Chat, Prompt
from treequest.llm.models import AsyncChatFunction, ChatFunction, ChatModel, UsesModel, is_async, wait_for
from treequest.llm.prompts import FRESH_PROMPT, REFINE_PROMPT, check_templates, describe_score, feedback_on_parent, fill
from treequest.llm.reply import Reply
from treequest.llm.task_prompt import TaskParts, TaskPrompt
from treequest.types import ANY_SCORE, EvaluatorResult, FailedCall, Rejected, Result


@dataclass(frozen=True)
class Answer:
    """A refiner's state. It prints as its text."""

    text: str
    feedback: str = ""

    def __str__(self) -> str:
        return self.text


FreshPrompt = str | Callable[[str], str]
RefinePrompt = str | Callable[[str, Answer], str]
TextEvaluator = Callable[[str], EvaluatorResult] | Callable[[str], Awaitable[EvaluatorResult]]

_CUT_OFF = "The answer was cut off at the length limit."


class _Drafter(UsesModel):
    """The part of a refiner that asks the model. It pickles when the functions given to it do."""

    def __init__(self, model: ChatModel, task_prompt: TaskPrompt, fresh: FreshPrompt, refine: RefinePrompt) -> None:
        check_templates(fresh, refine)
        self._model, self._task_prompt = model, task_prompt
        self.fresh_prompt, self.refine_prompt = fresh, refine
        self.chat = model.chat
        self.task = task_prompt.identity

    def prompt(self, parent: Answer | str | None = None) -> str:
        """The text that the model is asked below `parent`."""
        task, fresh, refine = self._task_prompt.text, self.fresh_prompt, self.refine_prompt
        if parent is None:
            return fill(fresh, task) if isinstance(fresh, str) else fresh(task)
        if not (isinstance(parent, Answer) and parent.feedback):
            parent = Answer(str(parent), feedback_on_parent())
        return fill(refine, task, parent.text, parent.feedback) if isinstance(refine, str) else refine(task, parent)

    def _messages(self, parent: Answer | str | None) -> Prompt:
        return self._task_prompt.prompt(self.prompt(parent))

    def _require_answer(self, reply: Reply, state: object) -> None:
        if not reply.has_answer:
            raise FailedCall(f"The reply of {self._model.name} {reply.describe_flaw()}.", reply.cost, state)

    def _text(self, reply: Reply) -> str:
        self._require_answer(reply, reply.text)
        return reply.text


class TextRefiner(_Drafter):
    """A refiner with no evaluator, for a `Problem`. Its states are plain texts."""

    needs_evaluator = True

    def __call__(self, parent: str | None = None) -> str:
        return self._text(self._model.ask(self._messages(parent)))


class AsyncTextRefiner(_Drafter):
    """A `TextRefiner` whose model is an async function."""

    needs_evaluator = True

    async def __call__(self, parent: str | None = None) -> str:
        return self._text(await self._model.ask_async(self._messages(parent)))


class Refiner(_Drafter):
    """A refiner that scores its answers. A search calls `draft` and `evaluate` apart, and saves the answer between."""

    def __init__(
        self,
        model: ChatModel,
        task_prompt: TaskPrompt,
        fresh: FreshPrompt,
        refine: RefinePrompt,
        evaluate: TextEvaluator,
    ) -> None:
        super().__init__(model, task_prompt, fresh, refine)
        self._evaluator = evaluate

    def __call__(self, parent: Answer | str | None = None) -> Result[Answer]:
        """Both steps at once, as `step` needs."""
        reply = self._model.ask(self._messages(parent))
        answer = self._answer(reply)
        try:
            score, feedback = self._evaluate(answer)
        except (Exception, SystemExit) as error:  # Code under test may exit, as unittest.main() does.
            message = f"The reply could not be scored: {error_text(error)}"
            raise FailedCall(message, reply.cost, answer) from error
        answer = self.with_feedback(answer, feedback)
        return Result(answer, score, reply.cost) if self.cost_unit else Result(answer, score)

    @property
    def draft(self) -> Callable[[Answer | str | None], Any]:
        """From a parent to an answer with no score yet. It is async if the model is."""
        return self._draft_async if self._model.is_async else self._draft

    @property
    def evaluate(self) -> Callable[[Answer | str], Any]:
        """From an answer to `(score, feedback)`. It is async if the evaluator is."""
        return self._evaluate_async if is_async(self._evaluator) else self._evaluate

    @property
    def evaluate_server(self) -> str | None:
        """A judge's server, whose rate limit the evaluations share."""
        return getattr(self._evaluator, "server", None)

    @property
    def evaluate_task(self) -> str | None:
        """What tells a judge from another, whose marks would not be comparable."""
        return getattr(self._evaluator, "task", None)

    def with_feedback(self, state: Answer | str, feedback: str | None) -> Answer:
        was_cut_off = isinstance(state, Answer) and state.feedback.endswith(_CUT_OFF)
        return Answer(str(state), "\n".join(filter(None, (feedback, _CUT_OFF if was_cut_off else None))))

    def _draft(self, parent: Answer | str | None = None) -> Answer:
        return self._answer(self._model.ask(self._messages(self._as_last_scored(parent))))

    async def _draft_async(self, parent: Answer | str | None = None) -> Answer:
        return self._answer(await self._model.ask_async(self._messages(self._as_last_scored(parent))))

    def _as_last_scored(self, parent: Answer | str | None) -> Answer | str | None:
        """An answer keeps its first feedback, which is out of date once a changed evaluator has scored it anew."""
        call = current_call()
        if parent is None or call is None or not call.parent.feedback:
            return parent
        return self.with_feedback(parent, call.parent.feedback)

    def _answer(self, reply: Reply) -> Answer:
        self._require_answer(reply, Answer(reply.text))
        return Answer(reply.text, _CUT_OFF if reply.flaw == "cut off" else "")

    def _evaluate(self, state: Answer | str) -> tuple[float | Rejected, str]:
        return _with_words(wait_for(self._evaluator(str(state))))

    async def _evaluate_async(self, state: Answer | str) -> tuple[float | Rejected, str]:
        return _with_words(await self._evaluator(str(state)))  # type: ignore[misc]


def _with_words(verdict: object) -> tuple[float | Rejected, str]:
    call = current_call()
    score, feedback = checks.evaluation(verdict, ANY_SCORE, minimize=bool(call and call.minimize))
    feedback = feedback or describe_score(score)
    return Rejected(feedback) if math.isinf(score) else score, feedback


class _PromptKeywords(TypedDict, total=False):
    system: str | None
    fresh_prompt: FreshPrompt
    refine_prompt: RefinePrompt


@overload
def refiner(
    chat: Chat | ChatFunction | AsyncChatFunction,
    task: TaskParts,
    evaluate: TextEvaluator,
    **prompts: Unpack[_PromptKeywords],
) -> Refiner: ...
@overload
def refiner(
    chat: Chat | ChatFunction,
    task: TaskParts,
    **prompts: Unpack[_PromptKeywords],
) -> TextRefiner: ...
@overload
def refiner(
    chat: AsyncChatFunction,
    task: TaskParts,
    **prompts: Unpack[_PromptKeywords],
) -> AsyncTextRefiner: ...
def refiner(
    chat: Chat | ChatFunction | AsyncChatFunction,
    task: TaskParts,
    evaluate: TextEvaluator | None = None,
    *,
    system: str | None = None,
    fresh_prompt: FreshPrompt = FRESH_PROMPT,
    refine_prompt: RefinePrompt = REFINE_PROMPT,
) -> Refiner | TextRefiner | AsyncTextRefiner:
    """A generator for `treequest.search` that answers `task`, and improves answers from their feedback.

    Args:
        chat: A `Chat`, or a plain or async function from a prompt to a text. With `system` or images, the prompt
            is a list of messages.
        task: A text, or a list of texts and images. An image is a `Path`, or a content part of the chat API.
        evaluate: Plain or async, from an answer's text to its score, `(score, feedback)` or `Rejected(feedback)`.
            Without it, the generator gives plain texts, for a `treequest.Problem` to score.
        system: A system prompt.
        fresh_prompt: A template with `{task}`, or a function of the task's text.
        refine_prompt: A template with `{task}`, `{answer}`, `{feedback}` and `{tried}`, or a function of the task's
            text and the parent `Answer`.
    """
    model, task_prompt = ChatModel(chat), TaskPrompt.of(task, system)
    if evaluate is None:
        return (AsyncTextRefiner if model.is_async else TextRefiner)(model, task_prompt, fresh_prompt, refine_prompt)
    checks.function_of(evaluate, "evaluate", "the answer's text")
    return Refiner(model, task_prompt, fresh_prompt, refine_prompt, evaluate)
