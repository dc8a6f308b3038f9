"""What has happened on one problem, kept so that no question about it takes longer in a larger tree."""

from bisect import bisect_left, insort
from collections.abc import Callable, Mapping
from math import inf, log

from treequest.bayes.effects import Effect
from treequest.state import ROOT

OUTLIER = 100  # a score this many spreads below the others is a penalty, and says nothing of their scale
FADE = 0.99  # what is left of a run of failures after each later call


class Reliability:
    """How often calls of some kind come back with an answer."""

    __slots__ = ("answers", "failures", "in_a_row", "last_failure")

    def __init__(self) -> None:
        self.answers = self.failures = self.last_failure = 0
        self.in_a_row = 0.0

    def count(self, has_answered: bool, now: int) -> None:
        if has_answered:
            self.answers, self.in_a_row = self.answers + 1, 0.0
        else:
            self.failures, self.in_a_row, self.last_failure = self.failures + 1, self._recent(now) + 1, now

    def log_chance(self, now: int) -> float:
        """Failures in a row suggest a cause that lasts. They fade, as the cause may have been an outage."""
        if not self.failures:
            return 0.0
        return 0.5 * log((self.answers + 1) / (self.answers + self.failures + 1)) - max(0.0, self._recent(now) - 1)

    def _recent(self, now: int) -> float:
        return float(self.in_a_row * FADE ** (now - self.last_failure))


class Lineage:
    """A draft and all that was refined from it. The root's holds the drafts themselves, and the start."""

    __slots__ = ("edits", "effect", "gains", "ranking", "stall")

    def __init__(self, effect: Effect) -> None:
        self.effect = effect
        self.ranking: list[tuple[float, int]] = []
        self.edits = 0
        self.gains = 0  # answers that beat all its earlier ones
        self.stall = 0  # answers since the last of those

    @property
    def best(self) -> float:
        return self.ranking[-1][0] if self.ranking else -inf


class Node:
    __slots__ = ("children", "depth", "effect", "is_open", "lineage", "parent", "reliability", "score")

    def __init__(self, parent: int, depth: int, score: float, lineage: Lineage, effect: Effect, is_open: bool) -> None:
        self.parent, self.depth, self.score, self.is_open = parent, depth, score, is_open
        self.lineage, self.effect = lineage, effect
        self.children = 0
        self.reliability = Reliability()


class Job:
    """One action's record at drafting, or at refining, on one problem or on all."""

    __slots__ = ("cost", "effect", "priced", "reliability", "repeats", "standing")

    def __init__(self, effect: Effect) -> None:
        self.effect = effect
        self.reliability = Reliability()
        self.repeats = 0  # answers with a score that the problem had seen before
        self.standing = 0.0  # answers above their parent, or the median draft, less those below
        self.cost, self.priced = 0.0, 0  # a total, and the calls that it is of


class Action:
    """One action's record, on one problem or on all."""

    __slots__ = ("best", "effect", "jobs", "misses")

    def __init__(self, effect: Effect, refining: Effect, drafting: Effect) -> None:
        self.effect = effect
        self.jobs = (Job(refining), Job(drafting))  # by whether it drafts
        self.best = -inf
        self.misses = 0  # answers since it last raised the best score


class Evidence:
    """One problem's tree. Higher scores are better, and a rejected answer's is -inf.

    A ranking is a sorted list of (score, node), so the newest of the best is last.
    """

    def __init__(self, new_effect: Callable[[str], Effect]) -> None:
        self._new_effect = new_effect
        self.effect = new_effect("problem")
        self.step_effects = [new_effect("problem_step") for _ in range(3)]  # by the parent's depth
        self.drafts = Lineage(new_effect("drafts"))
        self.root = Node(ROOT, 0, -inf, self.drafts, new_effect("drafts"), is_open=False)
        self.nodes: list[Node] = []
        self.actions: dict[str, Action] = {}
        self.running: Mapping[tuple[int, str], int] = {}
        self.target = inf
        self.calls = 0  # that have ended
        self.stall = 0  # answers since the best score rose
        self.latest_gain = ROOT
        self.relative_cost, self.priced = 1.0, 1  # a total of costs over the usual ones, and the calls that it is of
        self.ranking: list[tuple[float, int]] = []  # of the open nodes, and the start
        self.best = -inf
        self.spread = 0.0  # from the median draft to the best score
        self._leaders: list[tuple[float, int]] = []  # the best of each lineage
        self._unrefined: list[tuple[float, int]] = []  # drafts

    @property
    def has_start(self) -> bool:
        return self.root.is_open

    def is_draft(self, parent: int) -> bool:
        """Whether a call on `parent` writes from nothing."""
        return parent == ROOT and not self.has_start

    def node(self, node: int) -> Node:
        return self.root if node == ROOT else self.nodes[node]

    def has_seen(self, score: float) -> bool:
        at = bisect_left(self.ranking, (score, ROOT))
        return at < len(self.ranking) and self.ranking[at][0] == score

    def median_draft(self) -> float:
        drafts = self.drafts.ranking
        return drafts[(len(drafts) - 1) // 2][0] if drafts else -inf

    def add(self, parent: int, score: float, is_open: bool) -> None:
        above, node = self.node(parent), len(self.nodes)
        above.lineage.edits += 1
        if score > above.lineage.best:
            above.lineage.gains, above.lineage.stall, self.latest_gain = above.lineage.gains + 1, 0, node
        else:
            above.lineage.stall += 1
        self.stall = 0 if score > self.best else self.stall + 1
        if above.depth == 1 and above.is_open and not above.children:
            _remove(self._unrefined, (above.score, parent))
        above.children += 1
        lineage = Lineage(self._new_effect("lineage")) if parent == ROOT else above.lineage
        self.nodes.append(Node(parent, above.depth + 1, score, lineage, self._new_effect("node"), is_open))
        self._rank(node, insort)
        self._measure()

    def revise(self, node: int, score: float) -> None:
        """Change a node's score. The root's first makes it a start."""
        self._rank(node, _remove)
        self.node(node).score = score
        self.root.is_open = self.root.is_open or node == ROOT
        self._rank(node, insort)
        self._measure()

    def shortlist(self) -> list[int]:
        """The root, and the few answers that may deserve the next call."""
        ranking = self.ranking
        if not ranking:
            return [ROOT]
        listed = [node for _, node in ranking[:-3:-1] + self._leaders[:-4:-1] + self._unrefined[-1:]]
        # Steps of the golden ratio visit all of the ranking evenly, so no answer is ruled out for good.
        wanderer = ranking[int(self.calls * 0.6180339887 % 1 * len(ranking))][1]
        listed += [len(self.nodes) - 1, self.latest_gain, self.node(listed[0]).parent, wanderer]
        return [ROOT] + [node for node in dict.fromkeys(listed) if node != ROOT and self.nodes[node].is_open]

    def _rank(self, node: int, change: Callable[[list[tuple[float, int]], tuple[float, int]], None]) -> None:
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

    def _measure(self) -> None:
        ranking, low = self.ranking, self.median_draft()
        self.best = best = max(ranking[-1][0] if ranking else -inf, self.drafts.best)
        if low == best:
            below = bisect_left(ranking, (best, ROOT))
            low = ranking[below - 1][0] if below else best
        above = bisect_left(ranking, (low, len(self.nodes)))
        next_up = ranking[above][0] if above < len(ranking) else best
        if low == -inf or 0 < best - next_up < (next_up - low) / OUTLIER:
            low = next_up
        self.spread = best - low if best > low else 0.0


def _remove(ranking: list[tuple[float, int]], entry: tuple[float, int]) -> None:
    del ranking[bisect_left(ranking, entry)]
