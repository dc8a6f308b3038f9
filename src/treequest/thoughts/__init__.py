"""Tree of Thoughts (Yao et al. 2023): search over partial solutions that a model proposes and judges."""

from treequest.run.blocking import LimitReached
from treequest.thoughts.agent import Thought, TreeOfThoughtsAgent
from treequest.thoughts.baselines import best_of, chain_of_thought, input_output, majority
from treequest.thoughts.budget import Budget
from treequest.thoughts.calls import each
from treequest.thoughts.experiment import Experiment
from treequest.thoughts.methods import propose, sample, value, vote
from treequest.thoughts.outcome import Outcome, export_states
from treequest.thoughts.run import Run
from treequest.thoughts.search import SearchStopped, bfs, dfs
from treequest.thoughts.solving import solve
from treequest.thoughts.tasks import CreativeWriting, Crossword, Crosswords, Game24, Settings, Task

__all__ = [
    "Budget",
    "CreativeWriting",
    "Crossword",
    "Crosswords",
    "Experiment",
    "Game24",
    "LimitReached",
    "Outcome",
    "Run",
    "SearchStopped",
    "Settings",
    "Task",
    "Thought",
    "TreeOfThoughtsAgent",
    "best_of",
    "bfs",
    "chain_of_thought",
    "dfs",
    "each",
    "export_states",
    "input_output",
    "majority",
    "propose",
    "sample",
    "solve",
    "value",
    "vote",
]
