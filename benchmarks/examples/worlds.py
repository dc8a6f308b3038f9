"""Every world, as a function from a seed to a task."""

from functools import partial

from benchmarks.examples import shared_worlds, validation_worlds

PASSES = [1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 30, 40]
SHARED = {name: partial(shared_worlds.Task, world) for name, world in shared_worlds.WORLDS.items()}
TASKS = SHARED | validation_worlds.WORLDS
