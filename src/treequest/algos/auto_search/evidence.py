"""What has happened on one problem, kept so that no question about it takes longer in a larger tree."""

from bisect import bisect_left, insort
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf, log
from typing import TypeAlias

from treequest.algos.auto_search.prices import RunningMean
from treequest.bayes.regression import Effect
from treequest.state import ROOT

Ranking: TypeAlias = list[tuple[float, int]]  # sorted (score, node), so the newest of the best is last

FAR = 10.0  # in spreads: a target further off than this does not set the unit
MOST_DISTANCE = 2.0
OUTLIER = 100  # a score this many spreads below the others is a penalty, and says nothing of their scale
SLOW_FADE, FAST_FADE = 0.998, 0.8  # what is left of a failure after each later answer


@dataclass(slots=True)
class Reliability:
    """How often calls of some kind come back with an answer. `now` counts the answers to calls of every kind.

    Failures in a row suggest a cause that lasts, if other calls were answered between them. If not, it may have
    been an outage, so those fade fast.
    """

    answers: int = 0
    failures: int = 0
    last_failure: int = -1
    lasting: float = 0.0
    passing: float = 0.0

    def count(self, has_answered: bool, now: int) -> None:
        if has_answered:
            self.answers, self.lasting, self.passing = self.answers + 1, 0.0, 0.0
        else:
            lasting, passing = self._in_a_row(now)
            self.lasting, self.passing = lasting + (now > self.last_failure), passing + (now == self.last_failure)
            self.failures, self.last_failure = self.failures + 1, now

    def log_chance(self, now: int) -> float:
        if not self.failures:
            return 0.0
        rate = (self.answers + 1) / (self.answers + self.failures + 1)
        return 0.5 * log(rate) - max(0.0, sum(self._in_a_row(now)) - 1)

    def _in_a_row(self, now: int) -> tuple[float, float]:
        age = now - self.last_failure
        return self.lasting * SLOW_FADE**age, self.passing * FAST_FADE**age


class Lineage:
    """A draft and all that was refined from it. The root's holds the drafts themselves, and the start."""

    __slots__ = ("best", "draft", "edits", "effect", "gains", "ranking", "stall")

    def __init__(self, draft: int, effect: Effect) -> None:
        self.draft, self.effect = draft, effect
        self.ranking: Ranking = []
        self.best = -inf
        self.edits = 0
        self.gains = 0  # edits that beat all its earlier answers
        self.stall = 0  # edits since the last of those


@dataclass(slots=True)
class Level:
    """The answers with one score. They may well be the same answer, so what one shows counts for all."""

    effect: Effect
    children: int = 0


@dataclass(slots=True)
class NodeEvidence:
    parent: int
    depth: int
    score: float
    lineage: Lineage
    level: Level
    is_open: bool
    children: int = 0
    reliability: Reliability = field(default_factory=Reliability)


@dataclass(slots=True)
class RoleEvidence:
    """One action's record at drafting, or at refining."""

    effect: Effect
    reliability: Reliability = field(default_factory=Reliability)
    repeats: int = 0  # answers with a score that had been seen before
    standing: int = 0  # answers above their parent, or the median draft, less those below


class ActionEvidence:
    __slots__ = ("best", "effect", "misses", "roles")

    def __init__(self, new_effect: Callable[[str], Effect]) -> None:
        self.effect = new_effect("problem_action")
        self.roles = (
            RoleEvidence(new_effect("problem_job")),
            RoleEvidence(new_effect("problem_job")),
        )  # by whether it drafts
        self.best = -inf
        self.misses = 0  # answers since it last raised the best score


class Evidence:
    """One problem's tree. Higher scores are better, and a rejected answer's is -inf."""

    def __init__(self, new_effect: Callable[[str], Effect], target: float) -> None:
        self.target = target
        self.drafts = Lineage(ROOT, new_effect("drafts"))
        level = Level(new_effect("level"))
        self.root = NodeEvidence(parent=ROOT, depth=0, score=-inf, lineage=self.drafts, level=level, is_open=False)
        self.nodes: list[NodeEvidence] = []
        self.actions: dict[str, ActionEvidence] = {}
        self.running: Mapping[tuple[int, str], int] = {}
        self.has_start = False
        self.is_noisy = False  # some answer's score has been revised
        self.calls = 0  # that have ended
        self.stall = 0  # answers since the best score rose
        self.price_factor = RunningMean(1.0, 1)
        self.ranking: Ranking = []  # of the open nodes, and the start
        self.best = -inf
        self.ties = 0  # other open answers with the best score
        self.spread = 0.0  # from the median draft to the best score
        self.way = 0.0  # from the best score to the target, if there are both
        self._unit = 1.0
        self._new_effect = new_effect
        self._effect = new_effect("problem")
        self._step_effects = [new_effect("problem_step") for _ in range(3)]  # by the parent's depth
        self._levels: dict[float, Level] = {}
        self._leaders: Ranking = []  # the best of each lineage
        self._unrefined: Ranking = []  # drafts
        self._latest_gain = ROOT

    def is_draft(self, parent: int) -> bool:
        """Whether a call on `parent` writes from nothing."""
        return parent == ROOT and not self.has_start

    def node(self, node: int) -> NodeEvidence:
        return self.root if node == ROOT else self.nodes[node]

    def action(self, name: str) -> ActionEvidence:
        if name not in self.actions:
            self.actions[name] = ActionEvidence(self._new_effect)
        return self.actions[name]

    def effects(self, node: int) -> tuple[Effect, ...]:
        """Those of a call on `node`, whatever its action."""
        answer = self.node(node)
        return answer.lineage.effect, answer.level.effect, self._effect, self._step_effects[min(answer.depth, 2)]

    def distance(self, high: float, low: float) -> float:
        """In this problem's own unit, so that the scale of its scores does not matter."""
        return min((high - low) / self._unit, MOST_DISTANCE) if high > low else 0.0

    def add(self, parent: int, action: str, score: float, is_open: bool) -> None:
        above, node, here, is_draft = self.node(parent), len(self.nodes), self.action(action), self.is_draft(parent)
        lineage, role, is_first = above.lineage, here.roles[is_draft], not above.lineage.ranking
        usual = self._median_draft() if is_draft else above.score
        role.standing += 0 if is_first else (score > usual) - (score < usual)
        role.repeats += score in self._levels
        here.best, here.misses = max(here.best, score), 0 if score > self.best and not is_first else here.misses + 1
        self.stall = 0 if score > self.best else self.stall + 1
        lineage.edits, lineage.stall = lineage.edits + 1, lineage.stall + 1
        if score > lineage.best:
            lineage.gains, lineage.stall, self._latest_gain = lineage.gains + 1, 0, node
        if above.depth == 1 and above.is_open and not above.children:
            _remove(self._unrefined, (above.score, parent))
        above.children += 1
        above.level.children += 1
        if score not in self._levels:
            self._levels[score] = Level(self._new_effect("level"))
        if parent == ROOT:
            lineage = Lineage(node, self._new_effect("lineage"))
        level = self._levels[score]
        self.nodes.append(
            NodeEvidence(
                parent=parent, depth=above.depth + 1, score=score, lineage=lineage, level=level, is_open=is_open
            )
        )
        self._rank(node, insort)
        self._measure()

    def revise(self, node: int, score: float) -> None:
        """Change a node's score. The root's first makes it a start."""
        self.is_noisy = self.is_noisy or (node != ROOT and score != self.nodes[node].score)
        self._rank(node, _remove)
        self.node(node).score = score
        if node == ROOT:
            self.has_start = self.root.is_open = True
            self._levels.setdefault(score, self.root.level)
        self._rank(node, insort)
        self._measure()

    def shortlist(self) -> list[int]:
        """The root, and the few answers that may deserve the next call."""
        ranking = self.ranking
        if not ranking:
            return [ROOT]
        listed = [node for _, node in ranking[-1:] + self._leaders[:-4:-1] + self._unrefined[-1:]]
        runner_up = ranking[bisect_left(ranking, (ranking[-1][0], ROOT)) - 1][1]
        # Steps of the golden ratio visit all of the ranking evenly, so no answer is ruled out for good.
        wanderer = ranking[int(self.calls * 0.6180339887 % 1 * len(ranking))][1]
        listed += [runner_up, len(self.nodes) - 1, self._latest_gain, self.node(listed[0]).parent, wanderer]
        return [ROOT] + [node for node in dict.fromkeys(listed) if node != ROOT and self.nodes[node].is_open]

    def _rank(self, node: int, change: Callable[[Ranking, tuple[float, int]], None]) -> None:
        """Put a node into every ranking that it belongs in, or take it out."""
        answer = self.node(node)
        entry, own = (answer.score, node), answer.lineage.ranking
        if answer.depth == 1 or (node == ROOT and self.has_start):
            change(self.drafts.ranking, entry)
        if answer.is_open:
            change(self.ranking, entry)
        if answer.is_open and node != ROOT:
            if own:
                _remove(self._leaders, own[-1])
            change(own, entry)
            if own:
                insort(self._leaders, own[-1])
            if answer.depth == 1 and not answer.children:
                change(self._unrefined, entry)
        for lineage in (answer.lineage, self.drafts):
            lineage.best = lineage.ranking[-1][0] if lineage.ranking else -inf

    def _median_draft(self) -> float:
        drafts = self.drafts.ranking
        return drafts[(len(drafts) - 1) // 2][0] if drafts else -inf

    def _measure(self) -> None:
        ranking, low = self.ranking, self._median_draft()
        self.best = best = max(ranking[-1][0] if ranking else -inf, self.drafts.best)
        below = bisect_left(ranking, (best, ROOT))
        self.ties = max(0, len(ranking) - below - 1)
        if low == best:
            low = ranking[below - 1][0] if below else best
        above = bisect_left(ranking, (low, len(self.nodes)))
        next_up = ranking[above][0] if above < len(ranking) else best
        if low == -inf or 0 < best - next_up < (next_up - low) / OUTLIER:
            low = next_up
        self.spread = spread = best - low if best > low else 0.0
        self.way = way = self.target - best if 0 < self.target - best < inf else 0.0
        self._unit = spread + min(way, FAR * spread) or way or 1.0


def _remove(ranking: Ranking, entry: tuple[float, int]) -> None:
    del ranking[bisect_left(ranking, entry)]
