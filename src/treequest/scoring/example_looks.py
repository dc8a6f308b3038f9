"""Second looks where each is at one example. The log is read into a race, so a resumed search knows the same."""

import heapq
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from statistics import fmean, stdev
from typing import Any

from treequest.bayes.noise import is_same
from treequest.scoring.example_verdict import finding_on_examples
from treequest.scoring.examples import brief, set_aside
from treequest.scoring.race import LONGEST, MOST_FAILURES, UNRIVALLED, USUAL_EVALUATIONS, Race
from treequest.scoring.second_looks import Claim, Look
from treequest.scoring.verdict import Finding
from treequest.state import ROOT, Conclusion, Evaluation, Record, SearchState
from treequest.types import NodeId

logger = logging.getLogger("treequest")

SHOWN = 3  # examples whose feedback a generator gets
LEAST_VERDICT, LEAST_SHARE = 30, 0.04
USUAL_VERDICT, USUAL_SHARE = 60, 0.125
"""A verdict's examples: so many, or this share of the search's evaluations. Only the least are held back for."""
CHECKS = 8  # stored scores that a resumed search takes again
TARGET_EXAMPLES = 60
USUAL_CALL_PRICE, SCARCE_CALL_PRICE = 10.0, 300.0
"""In evaluations, unless costs say. Where only calls are limited, a short race buys no further answer."""


class ExampleLooks:
    """Scores here are higher for better, and minus infinity for rejected."""

    def __init__(
        self,
        examples: Mapping[str, Any],
        state: SearchState[Any],
        *,
        evaluator: str | None,
        has_start: bool,
        target: float | None,
        has_verdict: bool,
        counts_only_calls: bool,
    ) -> None:
        self.examples, self._has_start, self._has_verdict = examples, has_start, has_verdict
        self._evaluator, self._counts_only_calls = evaluator, counts_only_calls
        self._sign = -1.0 if state.ledger.header.minimize else 1.0
        self._target = None if target is None else self._sign * target
        used: defaultdict[str, set[str]] = defaultdict(set)
        for entry in state.entries():
            if type(entry) is Evaluation and entry.example:
                used[entry.purpose].add(entry.example)
        self._aside = set_aside(examples, used["look"], used["confirm"])
        if used["look"] and used["look"].isdisjoint(examples):
            logger.warning(_ALL_NEW)
        self._keys = sorted(examples.keys() - self._aside)
        self._numbers = {key: number for number, key in enumerate(self._keys)}
        self.race = Race(len(self._keys), SCARCE_CALL_PRICE if counts_only_calls else USUAL_CALL_PRICE)
        self.looks = self.evaluations = 0
        self.errors: dict[str, str] = {}  # of the examples that have failed, and never given a score
        self._results: dict[tuple[NodeId, int], Evaluation] = {}
        self._times_shown = Counter[int]()
        self._verdict_scores: defaultdict[NodeId, dict[str, float | None]] = defaultdict(dict)
        self._judged: set[NodeId] = set()
        self._moved: list[bool] = []  # for each of the latest checks
        self._level_samples: list[float] = []
        self._level = 0.0  # the first leader's mean score
        self._changed: dict[NodeId, None] = {}
        self._length = self._size = self._start_rejections = 0
        self._call_cost = self._look_cost = 0.0
        if has_start:
            self.race.add_answer(ROOT, ROOT, ())
        self.read(state, with_failures=False)  # their cause may have been mended, so they are tried again

    # Reading the log

    def read(self, state: SearchState[Any], with_failures: bool = True) -> None:
        """Catch up with `state`, which continues the one last read."""
        for entry in state.entries(self._length):
            if type(entry) is Record and entry.status == "COMPLETE":
                self._read_answer(state, entry)
            elif type(entry) is Evaluation and entry.example:
                self.evaluations += 1
                score = self._score_of(entry, with_failures)
                if with_failures or score is not None:
                    self._read_evaluation(entry, entry.example, score)
            elif type(entry) is Conclusion and entry.rounds:
                self._read_verdict(entry.evaluator)
        self._length = state.length
        if self.race.ended:
            self._changed |= dict.fromkeys(self.race.ended)
            self.race.ended.clear()

    def _read_answer(self, state: SearchState[Any], record: Record) -> None:
        node, self._size = self._size, self._size + 1
        self._call_cost += record.cost
        if self._call_cost and self._look_cost and not self._counts_only_calls:
            self.race.call_price = self._call_cost / self._size / (self._look_cost / self.looks)
        shown = [self._numbers[key] for key in record.shown or () if key in self._numbers]
        self._times_shown |= Counter(shown)
        if record.duplicate_of is None:
            self.race.add_answer(node, state.original_of(record.parent), shown)

    def _read_verdict(self, evaluator: str | None) -> None:
        """Only an evaluator that says it is the same may build on an earlier verdict."""
        if evaluator is None or evaluator != self._evaluator:
            self._verdict_scores.clear()
            if evaluator and self._evaluator:
                self.race.forget_scores()

    def _score_of(self, evaluation: Evaluation, with_failures: bool) -> float | None:
        """Anything would beat a rejected start. So its rejection only leaves an example out, unless it passes none."""
        score = None if evaluation.score is None else self._sign * evaluation.score
        if evaluation.node != ROOT or score != -math.inf:
            return score
        self._start_rejections += with_failures
        return score if self._start_rejections >= MOST_FAILURES and not self.race.scores[ROOT] else None

    def _read_evaluation(self, evaluation: Evaluation, key: str, score: float | None) -> None:
        if key not in self.examples:  # it has been taken out since
            return
        node, race, number = evaluation.node, self.race, self._numbers.get(key)
        if score is not None:
            self.errors.pop(key, None)
        elif number is None or race.is_new(number):
            self.errors[key] = evaluation.error or f"Rejected: {evaluation.feedback}"
        if evaluation.purpose == "confirm":
            self._verdict_scores[node][key] = score
            self._judged.add(node)
            if score == -math.inf:
                race.reject(node)
            if any(scores.get(key, 0.0) is None for scores in self._verdict_scores.values()):
                self._reject_crashing()
        elif number is not None and evaluation.purpose == "check":
            self._read_check(race.scores[node].get(number), score)
        elif number is not None:
            self.looks, self._look_cost = self.looks + 1, self._look_cost + evaluation.cost
            self._results[node, number] = evaluation
            self._moved.clear()
            if score is not None and score > -math.inf and race.is_new(number):
                self._learn_level(node, score)
            race.add_score(node, number, score)

    def _reject_crashing(self) -> None:
        """A candidate would look perfect if the examples that it cannot do were left out. This is a sign test."""
        start = self._verdict_scores.get(ROOT, {})
        for node, own in self._verdict_scores.items():
            failed = Counter((score is None, start[key] is None) for key, score in own.items() if key in start)
            more, fewer = failed[True, False], failed[False, True]
            if more - fewer > 2 * math.sqrt(more + fewer) and not self.is_rejected(node):
                self.race.reject(node)

    @property
    def has_changed(self) -> bool:
        """Whether the latest checks show that the evaluator has."""
        return 2 * sum(self._moved) >= CHECKS

    def _read_check(self, stored: float | None, score: float | None) -> None:
        """One score that has moved may be noise, and is cause only for a new verdict."""
        if stored is not None and score is not None:
            self._moved = [*self._moved[1 - CHECKS :], not is_same(stored, score)]
            if self._moved[-1]:
                self._verdict_scores.clear()
            if self.has_changed:
                self.race.forget_scores()

    def _learn_level(self, node: NodeId, score: float) -> None:
        """From an example's first score, as the later ones are of examples that were singled out."""
        samples, leader = self._level_samples, self.race.leader
        samples.append(score - (0.0 if leader is None else self.race.estimates[leader]))
        if leader is None or (len(samples) / UNRIVALLED in (2, 4, 8, 16, 32)):
            self._level = fmean(samples)
            self._changed |= dict.fromkeys(self.race.estimates)

    # The scores in the tree

    def revisions(self, state: SearchState[Any], is_pausing: bool) -> dict[NodeId, float]:
        """In the user's sign."""
        scores = {node: self._as_score(self.race.estimate(node)) for node in self._changed}
        self._changed.clear()
        pairs, unscored = state.ledger.pair, None if state.ledger.has_start else ROOT
        return {node: score for node, score in scores.items() if node == unscored or score != pairs[node][1]}

    def end_races(self) -> None:
        """Have the tree show what is known of the answers whose races were cut short."""
        self._changed |= {node: None for node in self.race.challenges if self.race.scores[node]}

    def expected_below(self, parent: NodeId) -> float:
        """A new answer's score until its race has ended, in the user's sign."""
        return self._as_score(self.race.expected_below(parent))

    def _as_score(self, estimate: float) -> float:
        """Within the scores that were seen. Near their top it is squeezed, so that the order stays."""
        score, low, high = self._level + estimate, self.race.lowest, self.race.highest
        if score > -math.inf and low <= high:
            room = (high - low) / 20
            score = high - room * room / (score - high + 2 * room) if score > high - room else max(score, low)
        return self._sign * score + 0.0

    # During the search

    def has_reached(self, allowance: Callable[[], float]) -> bool | None:
        """Whether the target is met. None while calls wait for the start's score, or for examples that will tell."""
        lacking = self._lacking_for_target()
        if ROOT in self.race.challenges or (lacking and allowance() >= self.least_verdict() + 1):
            return None
        if lacking != [] or self.race.leader is None or self._target is None:
            return False
        scores = [score for one, score in self.race.scores[self.race.leader].items() if one < TARGET_EXAMPLES]
        return len(scores) > 1 and fmean(scores) - stdev(scores) / math.sqrt(len(scores)) >= self._target

    def _lacking_for_target(self) -> list[int] | None:
        """None unless the leader's races suggest it. They flatter it, so the first examples decide: a fair sample."""
        leader = self.race.leader
        if leader is None or self._target is None or not (scores := self.race.scores[leader]):
            return None
        return self.race.untried(leader, TARGET_EXAMPLES) if fmean(scores.values()) >= self._target else None

    def next_look(self, running: Collection[object], allowance: Callable[[], float], calls_left: float) -> Look | None:
        race, leader = self.race, self.race.leader
        if ROOT not in race.challenges and allowance() < self.least_verdict() + 1:
            return None
        pair = race.next_look(running)
        if pair is None and leader is not None and calls_left:
            wanted = (one for one in self._lacking_for_target() or () if (leader, one) not in running)
            pair = next(((leader, one) for one in wanted), None)
        if pair is None and calls_left and leader is not None and not (running or self._poor_examples(leader)):
            # A generator needs a failure to learn from.
            pair = next(((leader, one) for one in race.untried(leader, LONGEST)), None)
        return pair and Look(pair[0], "look", self._keys[pair[1]], pair)

    def claim(self) -> Claim:
        """With enough for the races that are open, or for one more."""
        count = self.least_verdict() + USUAL_EVALUATIONS // 2 * max(1, len(self.race.challenges))
        return Claim(count, count)

    def to_show(self, parent: NodeId) -> tuple[tuple[str, ...], str | None]:
        """A few examples on which it did badly, others each time; and their feedback."""
        race = self.race
        if self.is_rejected(parent):
            results = {number: one for (node, number), one in self._results.items() if node == parent}
            numbers = [number for number in results if number not in race.scores[parent]][:1]
        else:
            known = (self._poor_examples(parent) or race.scores[parent]) if parent in race.scores else ()
            numbers = heapq.nsmallest(SHOWN, known, key=lambda one: (self._times_shown[one], -race.weights[one]))
        self._times_shown.update(numbers)
        feedback = "\n".join(self._feedback(parent, number) for number in numbers)
        return tuple(self._keys[number] for number in numbers), feedback or None

    def _poor_examples(self, node: NodeId) -> list[int]:
        """Where nothing has been told apart yet, a score of 0 or less is poor."""
        scores, race = self.race.scores[node], self.race
        usual = fmean(scores.values()) if scores else 0.0
        best = race.highest if race.lowest < race.highest else math.ulp(0)
        return [number for number, score in scores.items() if score <= usual and score < best]

    def _feedback(self, node: NodeId, number: int) -> str:
        result, example = self._results[node, number], self.examples[self._keys[number]]
        outcome = f"failed with {result.error}" if result.score is None else f"scored {result.score:g}"
        return result.feedback or f"It {outcome} on {brief(example)}."

    def checks(self) -> list[tuple[NodeId, str]]:
        """The leader's best and worst examples, by which to tell whether the evaluator has changed."""
        leader = self.race.leader
        if leader is None:
            return []
        ranked = sorted(self.race.scores[leader], key=self.race.scores[leader].__getitem__)
        return [(leader, self._keys[one]) for one in dict.fromkeys(ranked[: CHECKS // 2] + ranked[-CHECKS // 2 :])]

    # The verdict

    def for_verdict(self, candidate: NodeId, affordable: float) -> list[tuple[NodeId, str]]:
        """The evaluations that it still lacks, example by example."""
        wanted: list[tuple[NodeId, str]] = []
        for key in self._aside[: int(max(USUAL_VERDICT, USUAL_SHARE * self.looks))]:
            lacking = [(side, key) for side in self._sides(candidate) if key not in self._verdict_scores[side]]
            if len(wanted) + len(lacking) > affordable:
                break
            wanted += lacking
        return wanted

    def finding(self, candidate: NodeId) -> Finding | None:
        own, *others = (
            {key: score for key, score in self._verdict_scores[side].items() if score is not None}
            for side in self._sides(candidate)
        )
        start = others[0] if others else {}
        if others and not start:
            return None
        seen = [*own.values(), *start.values()]
        span = min([self.race.lowest, *seen]), max([self.race.highest, *seen])
        verdicts = max(1, len(self._judged - {ROOT}))
        finding = finding_on_examples(candidate, own, start, span, verdicts, self.race.total_gain(candidate))
        if finding and self.is_rejected(ROOT):
            return finding._replace(gain=math.inf, gain_interval=(math.inf, math.inf))
        return finding

    def is_rejected(self, node: NodeId) -> bool:
        return self.race.estimates.get(node) == -math.inf

    def _sides(self, candidate: NodeId) -> list[NodeId]:
        return [candidate, *[ROOT] * (self._has_start and candidate != ROOT and not self.is_rejected(ROOT))]

    def least_verdict(self) -> int:
        examples = min(len(self._aside), max(LEAST_VERDICT, int(LEAST_SHARE * self.looks)))
        return self._has_verdict * (1 + self._has_start) * examples


_ALL_NEW = (
    "None of the examples that the checkpoint used is among these. If they are the same ones in another form, as with "
    "a new column, the verdict may use some that the search has seen: give them as they were, or start anew."
)
