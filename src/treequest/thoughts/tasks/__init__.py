"""The paper's three tasks, and the base class of any other."""

from treequest.thoughts.tasks.crosswords import Crossword, Crosswords
from treequest.thoughts.tasks.game24 import Game24
from treequest.thoughts.tasks.task import Settings, Task
from treequest.thoughts.tasks.writing import CreativeWriting

__all__ = ["CreativeWriting", "Crossword", "Crosswords", "Game24", "Settings", "Task"]
