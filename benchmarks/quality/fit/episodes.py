"""Play searches on the training family, with the product's own evidence, features and network, compiled."""

import bisect
import dataclasses
import inspect
import math
import random
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import overload, register_jitable

from benchmarks.quality.fit.family import MECHANISMS, MOST_ACTIONS, Hidden, draft, edit, given_answer, judge
from treequest.algos.auto_search import evidence as ev
from treequest.algos.auto_search import features as ft
from treequest.algos.auto_search import network
from treequest.algos.auto_search.evidence import FRESH

for module in (ev, ft, network):
    for _, function in inspect.getmembers(module, inspect.isfunction):
        if function.__module__ == module.__name__:
            register_jitable(error_model="numpy", forceinline=True)(function)


def overload_bisect(function, is_before):
    def search(values, value):
        low, high = 0, len(values)
        while low < high:
            middle = (low + high) // 2
            if is_before(values[middle], value):
                low = middle + 1
            else:
                high = middle
        return low

    overload(function, strict=False, jit_options={"forceinline": True})(lambda values, value: search)


overload_bisect(bisect.bisect_left, njit(lambda entry, value: entry < value))
overload_bisect(bisect.bisect_right, njit(lambda entry, value: entry <= value))


@overload(bisect.insort)
def insort(values, value):
    return lambda values, value: values.insert(bisect.bisect_right(values, value), value)


ANSWER, LINEAGE, SKILL, TOTALS = (
    np.dtype([(field.name, field.type) for field in dataclasses.fields(kind)])
    for kind in (ev.Answer, ev.Lineage, ev.Skill, ev.Totals)
)
SHORTEST, LONGEST = 48, 320
YARDSTICKS = (3, 12, 40, 128)  # drafts before a fixed rule turns to editing its best answer
GAUGE = np.dtype([("curves", float, (len(YARDSTICKS), 3)), ("goal", float), ("scale", float), ("patience", float)])
SECRETS = 20 + 2 * len(YARDSTICKS) + MECHANISMS
RETRIES = 5  # of each call, to tell luck from a good choice


class Choices(NamedTuple):
    """One network's decisions. Step i had `counts[i]` options, which start at row `starts[i]` of `options`."""

    contexts: np.ndarray
    options: np.ndarray
    starts: np.ndarray
    counts: np.ndarray
    chosen: np.ndarray
    log_chance: np.ndarray


class Steps(NamedTuple):
    nodes: Choices
    actions: Choices
    secrets: np.ndarray  # what only the critic may know
    worth: np.ndarray  # of a unit of gain at this time
    reward: np.ndarray
    luck: np.ndarray  # the reward, less the mean of the same call's retries
    last: np.ndarray


def blank_steps(steps: int) -> Steps:
    def choices(context, option):
        return Choices(
            np.zeros((steps, len(context._fields)), np.float32),
            np.zeros((steps * 13 + LONGEST * MOST_ACTIONS, len(option._fields)), np.float32),
            *(np.zeros(steps + 1, np.int64) for _ in range(3)),
            np.zeros(steps, np.float32),
        )

    return Steps(
        choices(ft.Situation, ft.NodeFeatures),
        choices(ft.Job, ft.ActionFeatures),
        np.zeros((steps, SECRETS), np.float32),
        *(np.zeros(steps, np.float32) for _ in range(4)),
    )


@njit
def seed(value):
    random.seed(value)


@register_jitable(forceinline=True, fastmath=True)
def put(row, values):
    for at, value in enumerate(values):
        row[at] = value


@register_jitable
def choose(weights, choices, step, count, sharpness):
    """Draw one of the options that were just written for this step."""
    start = choices.starts[step]
    choices.counts[step], choices.starts[step + 1] = count, start + count
    if count < 2:
        return 0
    ratings = network.rate(weights, choices.contexts[step], choices.options[start : start + count])
    top, total = ratings.max(), 0.0
    for at in range(count):
        ratings[at] = math.exp(sharpness * (ratings[at] - top))
        total += ratings[at]
    chosen, left = 0, random.random() * total
    while chosen < count - 1 and left >= ratings[chosen]:
        left -= ratings[chosen]
        chosen += 1
    choices.chosen[step], choices.log_chance[step] = chosen, math.log(ratings[chosen] / total + 1e-30)
    return chosen


@register_jitable
def decide(evidence, actions, weights, steps, step, sharpness):
    units, nodes, jobs = ft.measure_units(evidence), steps.nodes, steps.actions
    listed = ev.shortlist(evidence)
    put(nodes.contexts[step], ft.describe_situation(evidence, units, len(actions)))
    for at, node in enumerate(listed):
        put(nodes.options[nodes.starts[step] + at], ft.describe_node(evidence, units, node))
    node = listed[choose(weights[0], nodes, step, len(listed), sharpness)]
    if len(actions) > 1:
        dear = ft.dearness(evidence, actions)
        put(jobs.contexts[step], ft.describe_job(evidence, node, len(actions), max(dear)))
        for action in actions:
            put(
                jobs.options[jobs.starts[step] + action],
                ft.describe_action(evidence, units, node, action, dear[action]),
            )
    return node, choose(weights[1], jobs, step, len(actions), sharpness), listed


@register_jitable
def stock_of_drafts(world):
    """Some models have only so many different first answers."""
    return [draft(world, 0) for _ in range(world.stock if world.actions == 1 else 0)]


@register_jitable
def next_draft(world, action, stock):
    return stock[random.randrange(len(stock))] if len(stock) else draft(world, action)


@njit
def survey(worlds, runs):
    """Per world, the mean quality of each fixed rule after 8, 32 and 128 calls, and its mean square after 128."""
    found = np.zeros((len(worlds), len(YARDSTICKS), 4))
    for at, world in enumerate(worlds):
        for rule, drafts in enumerate(YARDSTICKS):
            for _ in range(runs):
                stock, best, quality, top = stock_of_drafts(world), Hidden(0.0, 0.0, 0.0, 0), 0.0, -math.inf
                for call in range(128):
                    action, fresh = random.randrange(world.actions), call < drafts
                    new = next_draft(world, action, stock) if fresh else edit(world, action, best, False)
                    if call == 0 and world.given:
                        new = given_answer(world)
                    true, score = judge(world, new, fresh)
                    if score > top:
                        best, quality, top = new, max(0.0, true), score
                    if call in (7, 31, 127):
                        found[at, rule, (call > 7) + (call > 31)] += quality / runs
                found[at, rule, 3] += quality * quality / runs
    return found


class Made(NamedTuple):
    hidden: Hidden
    quality: float
    score: float
    dead_end: bool
    parent: int
    action: int


@register_jitable
def call_model(world, made, stock, node, action):
    if world.given and len(made) == 0:
        hidden = given_answer(world)
    elif node == FRESH:
        hidden = next_draft(world, action, stock)
    else:
        hidden = edit(world, action, made[node].hidden, made[node].dead_end)
    quality, score = judge(world, hidden, node == FRESH)
    return Made(hidden, quality, score, random.random() < world.dead_end, node, action)


@register_jitable
def standing(answer, gauge):
    """True quality beside the best fixed rule's after 128 calls. A crash is no worse than any very poor answer."""
    return max(-3.0, (answer.quality - gauge.goal) / gauge.scale)


@register_jitable
def gain(new, best, gauge):
    return standing(new, gauge) - standing(best, gauge) if new.score > best.score else 0.0


@register_jitable
def toll(world, action):
    """How much of the budget a call uses. Searches are short of money, but of calls and time as well."""
    return 0.3 + 0.7 * world.price[action]


@register_jitable
def tell(evidence, world, answer):
    ev.count_running(evidence, answer.parent, answer.action, -1)
    ev.bill(evidence.skills[answer.action], world.price[answer.action])
    depth = 1 if answer.parent == FRESH else evidence.answers[answer.parent].depth + 2
    ev.observe(evidence, answer.parent, answer.action, answer.score, depth < world.max_depth)


@register_jitable
def write_secrets(row, world, gauge, made, listed, best, clock, calls_left):
    leader, scale, now = best.hidden, gauge.scale, standing(best, gauge)
    promise = hope = value = pace = -1.0
    for node in listed[1:]:
        other = made[node].hidden
        promise, value, pace = max(promise, other.promise), max(value, other.value), max(pace, other.pace)
        hope = max(hope, (other.promise + other.value) / 2)
    capped = 1.0 * (world.mechanism == 2) / scale
    put(row, (
        now, ft.soft(now, 0.3), ft.soft(calls_left, 30.0), ft.soft(clock, gauge.patience), gauge.patience / 40,
        leader.value, ft.soft(leader.promise, 1.0), ft.soft(leader.pace, 1.0), 1.0 * best.dead_end,
        ft.soft(promise, 1.0), ft.soft(pace, 1.0), ft.soft(value - leader.value, scale),
        capped * (leader.promise - leader.value), capped * max(0.0, promise - leader.value),
        capped * max(0.0, hope - leader.value), ft.soft(best.score - best.quality, scale),
        ft.soft(world.noise, scale), world.idle, world.crash, ft.soft(scale, 0.2),
    ))  # fmt: skip
    for at in range(2 * len(YARDSTICKS)):
        row[20 + at] = ft.soft((gauge.curves[at // 2, 1 + at % 2] - gauge.goal) / scale - now, 0.5)
    row[-MECHANISMS:] = 0
    row[world.mechanism - MECHANISMS] = 1


@register_jitable
def play(world, gauge, totals, weights, steps, step, sharpness):
    """One search. Each gain in true quality is rewarded, the more the earlier it comes and the less was spent."""
    calls = int(SHORTEST * (LONGEST / SHORTEST) ** random.random())
    evidence = ev.Evidence(
        totals[0], np.zeros(calls, ANSWER), np.zeros(calls, LINEAGE), np.zeros(world.actions, SKILL),
        [0.0][:0], [0.0][:0], [0.0][:0], [(0.0, 0)][:0], [(0.0, 0)][:0], [(0.0, 0)][:0], [(0.0, 0)][:0],
    )  # fmt: skip
    actions, stock, clock = list(range(world.actions)), stock_of_drafts(world), 0.0
    best = Made(Hidden(0.0, 0.0, 0.0, 0), -math.inf, -math.inf, False, FRESH, 0)
    made = [best][:0]
    for call in range(calls):
        told = evidence.totals.answers
        if call - told == world.in_flight:
            for at in range(told, call if world.waves else told + 1):
                tell(evidence, world, made[at])
        if evidence.totals.answers == 0:
            node, action = FRESH, call % world.actions
            new = call_model(world, made, stock, node, action)
        else:
            node, action, listed = decide(evidence, actions, weights, steps, step, sharpness)
            write_secrets(steps.secrets[step], world, gauge, made, listed, best, clock, calls - call)
            # Results are told in the order asked, so the reward can go at once to the choice that earned it.
            new, usual = call_model(world, made, stock, node, action), 0.0
            for _ in range(RETRIES):
                usual += gain(call_model(world, made, stock, node, action), best, gauge) / RETRIES
            worth = 1 / (1 + (clock + toll(world, action)) / gauge.patience)
            steps.reward[step], steps.luck[step] = (
                worth * gain(new, best, gauge),
                worth * (gain(new, best, gauge) - usual),
            )
            steps.worth[step], steps.last[step] = 1 / (1 + clock / gauge.patience), call == calls - 1
            step += 1
        ev.count_running(evidence, node, action, 1)
        made.append(new)
        clock += toll(world, action)
        if new.score > best.score:
            best = new
    return step


@njit
def play_many(worlds, gauges, weights, steps, sharpness):
    """Fill `steps` with whole searches, and return how many steps they took."""
    step = 0
    while step + LONGEST <= len(steps.reward):
        at = random.randrange(len(worlds))
        totals = np.zeros(1, TOTALS)  # made here, as a record does not keep its array alive
        step = play(worlds[at], gauges[at], totals, weights, steps, step, sharpness)
    return step


def gauge_worlds(worlds):
    """The worlds in which searching gains something, and a GAUGE for each."""
    found = survey(worlds, 12)
    gauges = np.zeros(len(worlds), GAUGE)
    gauges["curves"], best_rule = found[:, :, :3], found[:, :, :3].max(axis=1)
    gauges["goal"], growth = best_rule[:, 2], best_rule[:, 2] - best_rule[:, 0]
    # A gain of one scale is then worth about the same multiple of calls in any world.
    gauges["scale"] = growth + 0.3 * np.maximum(0, found[:, :, 3] - found[:, :, 2] ** 2).mean(axis=1) ** 0.5 + 0.01
    # Where refining soon overtakes 128 drafts, a saving is decided early.
    overtakes = [np.interp(wide, rule, [3, 5, 7]) for wide, rule in zip(found[:, -1, 2], best_rule, strict=True)]
    gauges["patience"] = 10 + 2 ** np.array(overtakes) / 4
    return worlds[growth > 0.01], gauges[growth > 0.01]
