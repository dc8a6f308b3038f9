"""Proximal policy optimisation (Schulman et al., 2017), with a critic that is told the world's secrets."""

import itertools

import numpy as np
from numba import njit

from benchmarks.quality.fit.episodes import Choices
from treequest.algos.auto_search.network import Network, read_context, read_options

CLIP = 0.2


def random_layer(rng: np.random.Generator, *shape: int, gain: float = 1.0) -> np.ndarray:
    return (rng.standard_normal(shape) * gain * (2 / shape[0]) ** 0.5).astype(np.float32)


def random_network(rng: np.random.Generator, context: int, option: int, width: int) -> Network:
    return Network(
        random_layer(rng, context, width),
        np.zeros(width, np.float32),
        random_layer(rng, width, width, gain=0.7),
        random_layer(rng, option, width),
        np.zeros(width, np.float32),
        random_layer(rng, width, gain=0.1),
    )


class Soap:
    """Adam, in the eigenvectors of one array's gradients (Vyas et al., 2024). It suits correlated features."""

    def __init__(self, array: np.ndarray):
        self.matrix, self.steps = array.reshape(len(array), -1), 0
        self.mean, self.square = np.zeros_like(self.matrix), np.zeros_like(self.matrix)
        self.by_row, self.by_column = (np.zeros((size, size)) for size in self.matrix.shape)
        self.left, self.right = (np.eye(size, dtype=np.float32) for size in self.matrix.shape)

    def descend(self, gradient: np.ndarray, rate: float) -> None:
        gradient = gradient.reshape(self.matrix.shape)
        if self.steps % 4 == 0:
            self.by_row += 0.02 * (gradient @ gradient.T - self.by_row)
            self.by_column += 0.02 * (gradient.T @ gradient - self.by_column)
        if self.steps % (8 if self.steps < 64 else 64) == 0:
            left, right = (np.linalg.eigh(moment)[1].astype(np.float32) for moment in (self.by_row, self.by_column))
            self.square = (left.T @ self.left) ** 2 @ self.square @ (self.right.T @ right) ** 2
            self.left, self.right = left, right
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += max(0.01, 1 / self.steps) * ((self.left.T @ gradient @ self.right) ** 2 + 1e-20 - self.square)
        step = self.left.T @ self.mean @ self.right / (np.sqrt(self.square) + 1e-8)
        self.matrix -= rate * min(1, self.steps / 50) * (self.left @ step @ self.right.T)


class Optimiser:
    def __init__(self, arrays):
        self.parts = list(map(Soap, arrays))

    def descend(self, gradients, rate: float) -> None:
        for part, gradient in zip(self.parts, gradients, strict=True):
            part.descend(gradient, rate)


class Critic:
    """Predicts the reward still to come."""

    def __init__(self, rng: np.random.Generator, inputs: int, width: int = 64):
        sizes = (inputs, width, width, 1)
        self.layers = [random_layer(rng, *shape, gain=0.7) for shape in itertools.pairwise(sizes)]
        self.biases = [np.zeros(size, np.float32) for size in sizes[1:]]
        self.optimiser = Optimiser(self.layers + self.biases)

    def activations(self, inputs: np.ndarray) -> list[np.ndarray]:
        found = [inputs]
        for layer, bias in zip(self.layers, self.biases, strict=True):
            out = found[-1] @ layer
            out += bias
            found.append(out if layer is self.layers[-1] else np.maximum(out, 0, out=out))
        return found

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [self.activations(inputs[at : at + 1024])[-1][:, 0] for at in range(0, len(inputs), 1024)]
        )

    def learn(self, inputs: np.ndarray, targets: np.ndarray, rate: float) -> None:
        *found, out = self.activations(inputs)
        error, layers, biases = (out - targets[:, None]) / len(inputs), [], []
        for layer, below in zip(self.layers[::-1], found[::-1], strict=True):
            layers.insert(0, below.T @ error)
            biases.insert(0, error.sum(axis=0))
            if below is not inputs:
                error = (error @ layer.T) * (below > 0)
        self.optimiser.descend(layers + biases, rate)


def without_luck(reward, luck, value, last, clues):
    """Take out of each reward the part of its step's surprise that luck explains.

    Luck averages zero whatever was chosen, so this only removes noise. How much a lucky gain matters in the end
    depends on the world and the time, and is regressed on `clues`.
    """
    surprise = reward + np.append(value[1:], 0) * (1 - last) - value
    lucky = luck != 0
    terms = (clues[lucky] * luck[lucky, None]).astype(float)
    effects = np.linalg.solve(terms.T @ terms + 0.1 * np.eye(terms.shape[1]), terms.T @ surprise[lucky])
    return reward - luck * (clues @ effects.astype(np.float32))


@njit
def advantages(reward, value, last, trace):
    """Generalised advantage estimates: how much better than the critic expected each step turned out."""
    found, ahead, following = np.empty_like(reward), 0.0, 0.0
    for at in range(len(reward) - 1, -1, -1):
        if last[at]:
            ahead = following = 0.0
        found[at] = ahead = reward[at] + following - value[at] + trace * ahead
        following = value[at]
    return found


@njit(fastmath=True)
def back_through_options(hidden, slope, option_out, counts):
    """Overwrite `hidden` with the gradient at its inputs, and return that gradient summed by step."""
    by_step, row = np.zeros((len(counts), hidden.shape[1]), np.float32), 0
    for step, count in enumerate(counts):
        for _ in range(count):
            for unit in range(hidden.shape[1]):
                hidden[row, unit] = (hidden[row, unit] > 0) * slope[row] * option_out[unit]
                by_step[step, unit] += hidden[row, unit]
            row += 1
    return by_step


def policy_gradient(network: Network, choices: Choices, steps: np.ndarray, advantage: np.ndarray, entropy: float):
    """The gradient of the clipped loss at these steps, less a bonus for `entropy`, as a Network of slopes."""
    counts, context = choices.counts[steps], choices.contexts[steps]
    starts = np.cumsum(counts) - counts
    options = choices.options.take(np.repeat(choices.starts[steps] - starts, counts) + np.arange(counts.sum()), axis=0)
    summary = read_context(network, context)
    hidden = read_options(network, options, np.repeat(summary @ network.context_out + network.option_bias, counts, 0))
    log_chance = hidden @ network.option_out
    log_chance -= np.repeat(np.maximum.reduceat(log_chance, starts), counts)
    log_chance -= np.repeat(np.log(np.add.reduceat(np.exp(log_chance), starts)), counts)
    chance, chosen = np.exp(np.maximum(log_chance, -30)), starts + choices.chosen[steps]

    ratio = np.exp(log_chance[chosen] - choices.log_chance[steps])
    pull = advantage * ratio * np.where(advantage > 0, ratio < 1 + CLIP, (ratio > 1 - CLIP) & (ratio < 3))
    surprise = log_chance - np.repeat(np.add.reduceat(chance * log_chance, starts), counts)
    slope = chance * (np.repeat(pull, counts) + np.float32(entropy) * surprise)
    slope[chosen] -= pull
    slope /= len(steps)

    option_out = slope @ hidden
    shift = back_through_options(hidden, slope, network.option_out, counts)
    inner = (shift @ network.context_out.T) * (summary > 0)
    return Network(context.T @ inner, inner.sum(0), summary.T @ shift, options.T @ hidden, shift.sum(0), option_out)
