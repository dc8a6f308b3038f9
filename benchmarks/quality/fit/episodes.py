"""Searches on the training problems, played by the package's own model, and what each is worth.

Rewards are in units of the logarithm of a saving: quality, over what a plain rule gains by spending e times as much.
"""

import functools
import math
import random
from collections import Counter, deque
from statistics import fmean, pstdev

from benchmarks.quality import recorded
from benchmarks.quality.fit import family
from treequest.algos.auto_search.agenda import Agenda
from treequest.algos.auto_search.model import Model
from treequest.algos.auto_search.rating import USUAL_TOLL, Ratings, Remaining
from treequest.state import ROOT

WORLDS = 6000
# For each suite: the calls a problem at which a study is marked, the same in calls at the mean price when it reports
# costs, and the worth that AB-MCTS gains there by spending e times as much.
MARKS = {
    "verilog": ((1.7, 2.2, 3, 4, 5), (1, 1.5, 2.2, 3, 4.5), 0.06),
    "verilog_one_model": ((1.7, 2.2, 3, 4, 5), (2.2, 3, 4.2, 6, 8), 0.055),
    "speedups": ((3.5, 5, 7, 10, 14), (1.4, 2, 3.2, 5, 7), 0.16),
    "contests": ((2.5, 3.5, 5, 7.5, 11), (1, 1.5, 2.5, 4, 6), 0.055),
}
MARKS_ALONE = ((4, 8, 16, 32), (2, 4, 8, 16))


class Problem:
    """`call(parent, action)` returns an answer, its score, its true quality and its cost."""

    def __init__(self, call, actions, target=math.inf, start=None):
        self.call, self.actions, self.target, self.start = call, actions, target, start


def play(priors, problems, marks, *, in_flight=1, spend=lambda cost: 1.0, left=lambda spent: Remaining(), seen=None):
    """The mean quality of the problems' best-scored answers, as the spending on each passes each of `marks`."""
    model, agenda, uniform = Model(priors), Agenda(), random.Random(random.random()).random
    evidence, answers = [model.new_problem(problem.target) for problem in problems], [[] for _ in problems]
    best = [(-math.inf, 0.0)] * len(problems)
    for at, problem in enumerate(problems):
        evidence[at].running = Counter()
        if problem.start:
            evidence[at].revise(ROOT, problem.start[1])
            best[at] = problem.start[1:]
        agenda.put(str(at), is_opened=False)
    if seen is not None:
        seen.append([])
    running, spent, found, unsolved = deque(), 0.0, [], len(problems)

    def rate(name):
        return Ratings(model, evidence[int(name)], problems[int(name)].actions, left(spent / unsolved))

    for _ in range(int(len(problems) * max(2 * marks[-1], 30))):
        while unsolved and len(running) < in_flight:
            name, ratings = agenda.choose(rate)
            at = int(name)
            running.append((at, ratings.draw(uniform)))
            evidence[at].running[running[-1][1]] += 1
            agenda.put(str(at), is_opened=True)
        if not unsolved or len(found) == len(marks):
            break
        at, (node, action) = running.popleft()
        problem = problems[at]
        evidence[at].running[node, action] -= 1
        if not evidence[at].running[node, action]:
            del evidence[at].running[node, action]
        start = problem.start[0] if problem.start else None
        answer, score, quality, cost = problem.call(start if node == ROOT else answers[at][node], action)
        spent += spend(cost)
        while len(found) < len(marks) and spent > marks[len(found)] * len(problems) + 1e-9:
            found.append(fmean(quality for _, quality in best))
        if best[at][0] >= problem.target:
            continue
        answers[at].append(answer)
        observation = model.observe(evidence[at], node, action, score, cost)
        if seen is not None:
            seen[-1].append(observation)
        if score > best[at][0]:
            best[at] = score, quality
        if score >= problem.target:
            agenda.remove(str(at))
            unsolved -= 1
        else:
            agenda.put(str(at), is_opened=True)
    return found + [fmean(quality for _, quality in best)] * (len(marks) - len(found))


def simulated_problem(world, target=math.inf):
    def made(hidden, fresh):
        quality, score = family.judge(world, hidden, fresh)
        return (hidden, random.random() < world.dead_end), score, quality

    # The first drafts are drawn ahead, so that policies with one seed meet the same ones.
    ahead = [[made(family.draft(world, action), True) for _ in range(10)] for action in range(world.actions)]
    stock = [family.draft(world, 0) for _ in range(world.stock if world.actions == 1 else 0)]

    def call(parent, name):
        action = int(name)
        if parent:
            result = made(family.edit(world, action, *parent), False)
        elif ahead[action]:
            result = ahead[action].pop()
        else:
            result = made(random.choice(stock) if stock else family.draft(world, action), True)
        return (*result, world.price[action])

    start = None
    if world.start:
        (hidden, _), score, quality = made(family.start(world), True)
        start = (hidden, False), score, quality
    return Problem(call, [str(action) for action in range(world.actions)], target, start)


def plain_run(world, is_greedy):
    """The quality after 24 calls and after 128, of mostly refining the best, or of drafting and refining at random."""
    problem, found = simulated_problem(world), []
    answers = [problem.start] if problem.start else []
    best = problem.start
    for call in range(128):
        parent = best if is_greedy or call % 2 or not answers else random.choice(answers)
        is_draft = not world.start and (call < 10 or call % 8 == 0 if is_greedy else call % 2 or not best)
        answers.append(problem.call(None if is_draft else parent[0], random.choice(problem.actions)))
        best = answers[-1] if not best or answers[-1][1] > best[1] else best
        found.append(best[2])
    return found[23], found[-1]


@functools.cache
def world_and_slope(number):
    """A world, and what a plain rule gains there by e times the calls, or a share of its luck if that is more."""
    random.seed(number)
    world = family.World()
    greedy, wide = ([plain_run(world, is_greedy) for _ in range(4)] for is_greedy in (True, False))
    gain = max(fmean(late - early for early, late in runs) for runs in (greedy, wide))
    luck = pstdev(quality for run in greedy + wide for quality in run)
    return world, max(gain / math.log(128 / 24), 0.4 * luck, 0.02)


def simulated(priors, is_study, seed, seen=None):
    """One search on a world of the family, or a study of a few of its problems."""
    world, slope = world_and_slope(seed % WORLDS)
    random.seed(seed)
    target = 1.0 if random.random() < 0.25 else math.inf
    marks, is_told = (8, 16, 32, 64, 100) if world.start else (16, 32, 48, 64, 96, 128), random.random() < 0.2
    count = int(family.scaled(random.random(), 2, 9)) if is_study else 1
    if is_told or is_study:
        marks = (family.scaled(random.random(), 8, 80 if is_study else 128),)
    elif random.random() < 0.04:
        marks = (128, 256, 400)
    toll = USUAL_TOLL * max(world.price) or 1.0
    usual = fmean(world.price) + toll
    found = play(
        priors,
        [simulated_problem(world, target) for _ in range(count)],
        marks,
        in_flight=world.in_flight,
        spend=lambda cost: (cost + toll) / usual,
        left=lambda spent: Remaining(calls=marks[-1] - spent if is_told else math.inf),
        seen=seen,
    )
    return fmean(found) / slope


@functools.cache
def fitting_part(name):
    rng = random.Random()
    return recorded.part(recorded.SUITES[name][0](rng), "fitting"), rng


def resampled(priors, is_study, seed, seen=None):
    """Problems of a recorded suite's fitting part, in calls or in money, at times with other prices or models."""
    name, in_money = list(MARKS)[seed % 4], seed // 4 % 2
    (suite, rng), worth = fitting_part(name), recorded.SUITES[name][1]
    rng.seed(seed)
    random.seed(seed)
    suite = {each: suite[each] for each in rng.sample(list(suite), min(len(suite), 60 if is_study else 20))}
    if rng.random() < 0.25:
        suite = recorded.with_fewer_models(suite, rng)
    if rng.random() < 0.3:
        suite = recorded.repriced(suite, rng)
    usual = fmean(generate(None)[2] for models in suite.values() for generate in models.values())

    def call(models, streams, parent, action):
        # Each model's nth call on a problem meets the same luck under every policy.
        streams[action] += 1
        rng.seed(streams[action])
        answer, score, dollars = models[action](parent)
        return answer, score, worth(score), dollars * in_money

    problems = [
        Problem(functools.partial(call, models, {m: random.getrandbits(30) for m in models}), list(models), 1.0)
        for models in suite.values()
    ]
    run = functools.partial(
        play,
        priors,
        spend=lambda cost: cost / usual if in_money else 1.0,
        left=lambda spent: Remaining(cost=usual * 64) if in_money else Remaining(),
        seen=seen,
    )
    if is_study:
        found = run(problems, MARKS[name][in_money], in_flight=16 if random.random() < 0.3 else 1)
    else:
        found = [fmean(run([problem], MARKS_ALONE[in_money])) for problem in problems]
    return fmean(found) / MARKS[name][2]


def reward(priors, is_study, generation, worlds, suites, seen=None):
    """Over so many worlds, and so many draws from the suites. One generation is the same problems for any priors."""
    on_worlds = sum(simulated(priors, is_study, generation * worlds + at, seen) / worlds for at in range(worlds))
    on_suites = sum(resampled(priors, is_study, generation * suites + at, seen) / suites for at in range(suites))
    return on_suites + on_worlds / 3 if is_study else on_worlds + on_suites / 3
