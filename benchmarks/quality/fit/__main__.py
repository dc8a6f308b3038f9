"""Fit AutoSearch's weights from nothing, on the training family. One seed gives one result on one machine."""

import argparse
import json
import os
from pathlib import Path

# The matrices are small, and one thread keeps the order of sums, and so the result, the same from run to run.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from tqdm import trange

from benchmarks.quality.fit import episodes, family, learning
from treequest.algos.auto_search import features
from treequest.algos.auto_search.network import WEIGHTS, Policy

ROUNDS = 1200
WORLDS = 20_000
STEPS_A_ROUND = 65_536
BATCH = 1024
NODE_WIDTH, ACTION_WIDTH = 32, 16
RATE = 3e-3
# Each pair is the value at the start and at the end. A short trace is the less noisy, a long one the less biased.
ENTROPY = 0.01, 0.002
TRACE = 0.72, 0.85


def fit(seed: int, rounds: int, world_count: int) -> Policy:
    rng = np.random.default_rng(seed)
    episodes.seed(seed)
    worlds, gauges = episodes.gauge_worlds(family.draw_worlds(rng, world_count))
    networks = (
        learning.random_network(rng, len(features.Situation._fields), len(features.NodeFeatures._fields), NODE_WIDTH),
        learning.random_network(rng, len(features.Job._fields), len(features.ActionFeatures._fields), ACTION_WIDTH),
    )
    optimisers = [learning.Optimiser(network) for network in networks]
    critic = learning.Critic(rng, len(features.Situation._fields) + episodes.SECRETS)
    steps = episodes.blank_steps(STEPS_A_ROUND)
    for number in trange(rounds, mininterval=5):
        done = number / rounds
        entropy, trace = (first ** (1 - done) * final**done for first, final in (ENTROPY, TRACE))
        count = episodes.play_many(worlds, gauges, networks, steps, 1.0)
        situations, secrets = steps.nodes.contexts[:count], steps.secrets[:count]
        worth, last = steps.worth[:count], steps.last[:count]
        seen = np.hstack([situations, secrets])
        value = critic.predict(seen) * worth
        reward = learning.without_luck(steps.reward[:count], steps.luck[:count], value, last, secrets)
        advantage = learning.advantages(reward, value, last, trace)
        targets = (value + advantage) / worth
        # Late choices are worth little, but are learnt too.
        advantage /= np.sqrt(worth)
        advantage = (advantage - advantage.mean()) / advantage.std()

        rate = RATE * (1.01 - done)
        for batch in np.array_split(rng.permutation(count), count // BATCH):
            critic.learn(seen[batch[::2]], targets[batch[::2]], 0.6 * rate)
            for network, optimiser, choices in zip(networks, optimisers, (steps.nodes, steps.actions), strict=True):
                real = batch[choices.counts[batch] > 1]
                optimiser.descend(learning.policy_gradient(network, choices, real, advantage[real], entropy), rate)
    return Policy(*networks, np.average(situations, axis=0, weights=worth))


def write(policy: Policy, path: Path) -> None:
    def plain(array):
        return np.round(array.astype(float), 4).tolist()

    stored = {
        "nodes": {name: plain(array) for name, array in policy.nodes._asdict().items()},
        "actions": {name: plain(array) for name, array in policy.actions._asdict().items()},
        "typical_situation": plain(policy.typical_situation),
    }
    path.write_text(json.dumps(stored, separators=(",", ":")).replace("],", "],\n") + "\n", encoding="utf-8")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.fit", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=ROUNDS, help=f"of {STEPS_A_ROUND:,} calls (default: {ROUNDS})")
    parser.add_argument("--worlds", type=int, default=WORLDS, help=f"to draw from the family (default: {WORLDS})")
    parser.add_argument("--output", type=Path, default=WEIGHTS, help="default: the package's own weights")
    options = parser.parse_args(arguments)
    if min(options.rounds, options.worlds) < 10:
        parser.error("--rounds and --worlds must be at least 10")
    options.output.parent.mkdir(parents=True, exist_ok=True)
    write(fit(options.seed, options.rounds, options.worlds), options.output)


if __name__ == "__main__":
    main()
