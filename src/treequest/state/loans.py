"""Lending a stored answer to a generator or an evaluator."""

from typing import Any

from treequest.state.search_state import SearchState
from treequest.types import NodeId


class Loan:
    def __init__(self, answer: Any) -> None:
        self._answer = answer

    def open(self) -> Any:
        return self._answer

    def pack(self, answer: Any) -> Any:
        return answer

    def unpack(self, packed: Any) -> Any:
        return packed


def lend(state: SearchState[Any], node: NodeId) -> Loan:
    return Loan(state.ledger.record[node].payload)


def private_copy(value: Any, state: SearchState[Any]) -> Any:
    return value
