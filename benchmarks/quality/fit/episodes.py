"""Searches on the training problems, played by the package's own model, and what each is worth.

A reward is about the logarithm of a saving: quality, over what a plain rule gains by spending e times as much.
"""

import functools
import math
import random
from collections import Counter, deque
from collections.abc import Callable, Sequence
from operator import itemgetter
from statistics import fmean, pstdev
from typing import Any, NamedTuple

from benchmarks.quality import recorded
from benchmarks.quality.fit import family
from benchmarks.quality.fit.suites import Suite
from treequest.algos.auto_search.model import Model
from treequest.algos.auto_search.prices import Remaining
from treequest.algos.auto_search.problem_queue import ProblemQueue
from treequest.algos.auto_search.rating import Ratings
from treequest.state import ROOT


class Problem(NamedTuple):
    call: Callable  # from a parent and an action's number to an answer, its score, its true quality and its cost
    start: tuple[Any, float, float] | None = None


class Episode(NamedTuple):
    seed: int
    problems: list[Problem]
    actions: int
    marks: list[float]  # of spending on each problem, at which quality is read
    slope: float  # the quality that spending e times as much would add
    target: float = math.inf
    in_flight: int = 1
    is_priced: bool = False  # costs are reported
    call_price: float | None = None  # what a call spends besides its cost; None if only calls count


def play(model: Model, episode: Episode) -> float:
    """The mean quality of the problems' best-scored answers at the marks, as a reward."""
    problems, queue, uniform = episode.problems, ProblemQueue(), random.Random(episode.seed).random
    evidence = [model.new_problem(episode.target) for _ in problems]
    answers = [{ROOT: problem.start and problem.start[0]} for problem in problems]
    best = [problem.start[1:] if problem.start else (-math.inf, 0.0) for problem in problems]
    for at, problem in enumerate(problems):
        evidence[at].running = Counter()
        if problem.start:
            model.revise(evidence[at], ROOT, problem.start[1])
        queue.put(str(at), is_opened=False)
    actions, marks = [str(action) for action in range(episode.actions)], deque(episode.marks)
    running, made, spent, found, solved = deque(), Counter(), 0.0, [], set()

    def rate(name):
        left = max(1e-9, episode.marks[-1] - spent) / (1 - len(solved) / len(problems)) if problems[1:] else math.inf
        limit = Remaining(calls=left) if episode.call_price is None else Remaining(cost=left)
        return Ratings(model, evidence[int(name)], actions, limit)

    for _ in range(max(20 * len(problems), 200)):
        while len(running) < episode.in_flight and (chosen := queue.choose(rate)):
            at, expansion = int(chosen[0]), chosen[1].draw(uniform)
            running.append((at, expansion))
            evidence[at].running[expansion] += 1
            queue.put(str(at), is_opened=True)
        if not (running and marks):
            break
        at, (node, action) = running.popleft()
        evidence[at].running -= {(node, action): 1}
        # A problem's nth draft, and its nth edit, meet the same luck under every policy.
        made[at, node == ROOT] += 1
        random.seed(hash((episode.seed, at, node == ROOT, made[at, node == ROOT])))
        answer, score, quality, cost = problems[at].call(answers[at][node], int(action))
        spent += (1 if episode.call_price is None else cost + episode.call_price) / len(problems)
        while marks and spent > marks[0]:
            marks.popleft()
            found.append(fmean(quality for _, quality in best))
        answers[at][evidence[at].size] = answer
        model.count(evidence[at], node, action, cost * episode.is_priced, has_answered=True)
        model.observe(evidence[at], node, action, score)
        if score > best[at][0]:
            best[at] = score, quality
        if best[at][0] >= episode.target or best[at] == (1, 1):  # nothing is left to gain
            queue.remove(str(at))
            solved.add(at)
        else:
            queue.put(str(at), is_opened=True)
    return fmean(found + [fmean(quality for _, quality in best)] * len(marks)) / episode.slope


def episode(seed: int, suites: Sequence[str] = ()) -> Episode:
    """On a simulated world, a simulated suite, or one of the recorded `suites`."""
    random.seed(seed)
    if seed % 10 >= 3:
        return on_one_problem(seed)
    if seed % 10 and suites:
        return on_recorded_runs(seed, random.choice(suites))
    suite = Suite()
    problems = [Problem(suite.problem()) for _ in range(int(family.scaled(random.random(), 15, 45)))]
    return study(seed, problems, suite.price, suite.is_graded)


@functools.cache
def fitting_part(name: str) -> recorded.Suite:
    return recorded.part(recorded.SUITES[name][0](random), "fitting")


def on_recorded_runs(seed: int, name: str) -> Episode:
    """Some problems of a suite's fitting part, at times with fewer models or other prices."""
    suite, worth = fitting_part(name), recorded.SUITES[name][1]
    suite = {each: suite[each] for each in random.sample(list(suite), 20 if worth is float else 45)}
    for change in recorded.with_fewer_models, recorded.repriced:
        suite = change(suite, random) if random.random() < 0.2 else suite
    models = [list(problem.values()) for problem in suite.values()]

    def call(generators, parent, action):
        answer, score, dollars = generators[action](parent)
        return answer, score, worth(score), dollars

    prices = [fmean(generate(None)[2] for generate in column) for column in zip(*models, strict=True)]
    return study(seed, [Problem(functools.partial(call, each)) for each in models], prices, worth is float)


def study(seed: int, problems: list[Problem], prices: list[float], is_graded: bool) -> Episode:
    """With a target of 1, limited by calls or by money."""
    by_money = len(prices) > 1 and random.random() < 0.6
    first = 1.2 * fmean(prices) if by_money else 1.8
    return Episode(
        seed,
        problems,
        len(prices),
        marks=[first * (1 + 0.6 * is_graded) * 1.17**step for step in range(8)],
        slope=0.08 if is_graded else 0.04,
        target=1.0,
        in_flight=random.choice([1, 1, len(problems) // 6]),
        is_priced=by_money or random.random() < 0.4,
        call_price=0.0 if by_money else None,
    )


def on_one_problem(seed: int) -> Episode:
    """Of a world of the family or, now and then, of a simulated suite. It is not told how high scores can go."""
    if random.random() < 0.12:
        world = Suite()
        world.ease -= 4
        problem = Problem(world.problem())
    else:
        world = family.World()
        problem = problem_in(world)
    marks = range(72, 129, 8) if random.random() < 0.3 else range(12, 41, 4)
    runs = [plain_run(problem, world.actions) for _ in range(4)]
    luck = pstdev(quality for run in runs for quality in run)
    slope = max(fmean(late - early for early, late in runs) / math.log(4), 0.4 * luck, 0.02)
    call_price = math.sqrt(min(world.price) * max(world.price)) or 1.0
    return Episode(
        seed,
        [problem],
        world.actions,
        marks=[mark * (fmean(world.price) + call_price) for mark in marks],
        slope=slope,
        target=1.0 if random.random() < 0.15 else math.inf,
        in_flight=int(family.sometimes(0.15, 3, 17, 1)),
        is_priced=True,
        call_price=call_price,
    )


def problem_in(world: family.World) -> Problem:
    stock = [family.draft(world, 0) for _ in range(world.stock if world.actions == 1 else 0)]

    def made(hidden, is_fresh):
        quality, score = family.judge(world, hidden, is_fresh)
        return (hidden, random.random() < world.dead_end), score, quality

    def call(parent, action):
        if parent:
            return *made(family.edit(world, action, *parent), False), world.price[action]
        return *made(random.choice(stock) if stock else family.draft(world, action), True), world.price[action]

    if not world.start:
        return Problem(call)
    (hidden, _), score, quality = made(family.start(world), True)
    return Problem(call, ((hidden, False), score, quality))


def plain_run(problem: Problem, actions: int) -> tuple[float, float]:
    """The quality after 24 calls and after 96, of a rule that drafts often and edits the better answers."""
    answers, best, found = [], problem.start, []
    for call in range(96):
        parent = problem.start if call < 5 or call % 4 == 0 else max(random.choices(answers, k=16), key=itemgetter(1))
        answers.append(problem.call(parent and parent[0], random.randrange(actions)))
        best = answers[-1] if not best or answers[-1][1] > best[1] else best
        found.append(best[2])
    return found[23], found[-1]
