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

from benchmarks.quality.fit.family import MECHANISMS, Hidden, draft, edit, judge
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
SHORTEST, LONGEST = 64, 320
YARDSTICKS = (3, 12, 40, 128)  # drafts before a fixed rule turns to editing its best answer
SECRETS = 16 + 2 * len(YARDSTICKS) + MECHANISMS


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
    last: np.ndarray


def blank_steps(steps: int) -> Steps:
    def choices(context, option):
        return Choices(
            np.zeros((steps, len(context._fields)), np.float32),
            np.zeros((steps * 12 + LONGEST * 40, len(option._fields)), np.float32),
            *(np.zeros(steps + 1, np.int64) for _ in range(3)),
            np.zeros(steps, np.float32),
        )

    return Steps(
        choices(ft.Situation, ft.NodeFeatures),
        choices(ft.Job, ft.ActionFeatures),
        np.zeros((steps, SECRETS), np.float32),
        *(np.zeros(steps, np.float32) for _ in range(3)),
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
                    true, score = judge(world, new, fresh)
                    if score > top:
                        best, quality, top = new, max(0.0, true), score
                    if call in (7, 31, 127):
                        found[at, rule, (call > 7) + (call > 31)] += quality / runs
                found[at, rule, 3] += quality * quality / runs
    return found


@register_jitable
def play(world, totals, curves, scale, weights, steps, step, sharpness):
    """One search. Each gain in true quality is rewarded, in units of `scale`, the more the earlier it comes."""
    calls = int(SHORTEST * (LONGEST / SHORTEST) ** random.random())
    evidence = ev.Evidence(
        totals[0],
        np.zeros(calls, ANSWER),
        np.zeros(calls, LINEAGE),
        np.zeros(world.actions, SKILL),
        [0.0][:0], [0.0][:0], [0.0][:0],
        [(0.0, 0)][:0], [(0.0, 0)][:0], [(0.0, 0)][:0], [(0.0, 0)][:0],
    )  # fmt: skip
    actions, stock = list(range(world.actions)), stock_of_drafts(world)
    made = [(Hidden(0.0, 0.0, 0.0, 0), False, 0, 0, 0.0)][:0]
    goal, top, standing, best, clock = curves[:, 2].max(), -math.inf, -3.0, 0, 0.0
    for call in range(calls):
        told = evidence.totals.answers
        if call - told == world.in_flight:
            for at in range(told, call if world.waves else told + 1):
                _, _, parent, action, score = made[at]
                ev.count_running(evidence, parent, action, -1)
                ev.bill(evidence.skills[action], world.price[action])
                depth = 1 if parent == FRESH else evidence.answers[parent].depth + 2
                ev.observe(evidence, parent, action, score, depth < world.max_depth)
        decided = evidence.totals.answers > 0
        if decided:
            node, action, listed = decide(evidence, actions, weights, steps, step, sharpness)
            secrets, leader, rival = steps.secrets[step], made[best][0], -1.0
            for other in listed[1:]:
                if made[other][0].promise != leader.promise:
                    rival = max(rival, made[other][0].promise)
            room = (leader.promise - leader.value) / scale if world.mechanism == 2 else 0.0
            rivalry = max(0.0, rival - leader.value) / scale if world.mechanism == 2 else 0.0
            put(secrets, (
                standing, ft.soft(standing, 0.3), ft.soft(calls - call, 30.0), ft.soft(clock, 50.0), leader.value,
                ft.soft(room, 1.0), ft.soft(rivalry, 1.0), ft.soft(leader.promise, 1.0), ft.soft(leader.pace, 1.0),
                ft.soft(rival, 1.0), ft.soft(world.noise, scale), ft.soft((top - goal) / scale - standing, 1.0),
                1.0 * made[best][1], world.idle, world.crash, ft.soft(scale, 0.2),
            ))  # fmt: skip
            for at in range(2 * len(YARDSTICKS)):
                secrets[16 + at] = ft.soft((curves[at // 2, 1 + at % 2] - goal) / scale - standing, 0.5)
            secrets[-MECHANISMS:] = 0
            secrets[world.mechanism - MECHANISMS] = 1
        else:
            node, action = FRESH, call % world.actions
        ev.count_running(evidence, node, action, 1)

        # Results are told in the order asked, so a result's reward can go at once to the choice that earned it.
        new = next_draft(world, action, stock) if node == FRESH else edit(world, action, made[node][0], made[node][1])
        quality, score = judge(world, new, node == FRESH)
        made.append((new, random.random() < world.dead_end, node, action, score))
        before, worth = standing, 1 / (1 + clock / 50)
        clock += world.price[action]
        if score > top:
            top, best, standing = score, call, max(-3.0, (quality - goal) / scale)
        if decided:
            steps.worth[step], steps.last[step] = worth, call == calls - 1
            steps.reward[step] = (standing - before) / (1 + clock / 50)
            step += 1
    return step, standing


@njit
def play_many(worlds, curves, scales, weights, steps, sharpness):
    """Fill `steps` with whole searches. Returns the number of steps and the mean final standing."""
    step, standings = 0, [0.0][:0]
    while step + LONGEST <= len(steps.reward):
        at = random.randrange(len(worlds))
        totals = np.zeros(1, TOTALS)  # made here, as a record does not keep its array alive
        step, standing = play(worlds[at], totals, curves[at], scales[at], weights, steps, step, sharpness)
        standings.append(standing)
    return step, sum(standings) / len(standings)
