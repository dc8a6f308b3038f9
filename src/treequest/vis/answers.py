"""The texts of one search's answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from treequest.common import checks
from treequest.state import ROOT, SearchState
from treequest.types import Result
from treequest.vis.text import Field, describe, failure_text, split_fields

StateFormatter = Callable[[Any], str]


@dataclass(slots=True)
class AnswerText:
    whole: str
    fields: list[Field] | None = None
    is_exact: bool = False  # the state is this very string
    is_formatted: bool = False  # a `state_formatter` wrote it

    @property
    def main(self) -> str:
        """The answer itself, where one field is that: the only one, or a refiner's `text`."""
        fields = self.fields or []
        mains = fields if len(fields) == 1 else [field for field in fields if field.name == "text" and field.is_exact]
        return mains[0].text if mains else self.whole


class AnswerTexts:
    """Describes each answer once, however often its search is drawn. An earlier answer within one becomes a link."""

    def __init__(self, formatter: StateFormatter | None = None) -> None:
        if formatter is not None:
            checks.function_of(formatter, "state_formatter", "a state")
        self._formatter = formatter
        self._texts: list[AnswerText] = []
        self._answers: list[object] = []  # keeps each alive, so that no other takes its id
        self._links: dict[int, str] = {}

    def of_nodes(self, state: SearchState[Any]) -> list[AnswerText]:
        """The root's and then every node's. `state` continues the one that was last given."""
        for node in range(len(self._texts) - 1, state.size):
            answer = state.ledger.record[node].payload
            self._texts.append(AnswerText("") if answer is None else self._text_of(answer))
            if not isinstance(answer, str):
                self._answers.append(answer)
                self._links.setdefault(id(answer), "[the root]" if node == ROOT else f"[answer #{node}]")
        return self._texts

    def of_reply(self, reply: object) -> AnswerText:
        """What a call left that made no node. It may be an answer, parts of which a formatter is there to hide."""
        reply = reply.state if isinstance(reply, Result) else reply
        if self._formatter is not None:
            text = self._text_of(reply)
            if text.is_formatted or not isinstance(reply, str):
                return text
        return AnswerText(describe(reply, self._links))

    def _text_of(self, answer: object) -> AnswerText:
        if self._formatter is not None:
            try:
                return AnswerText(describe(self._formatter(answer)), is_exact=True, is_formatted=True)
            except Exception as error:
                return AnswerText(failure_text("state_formatter", error))
        if isinstance(answer, str):
            return AnswerText(describe(answer), is_exact=True)
        return AnswerText(describe(answer, self._links), fields=split_fields(answer, self._links))
