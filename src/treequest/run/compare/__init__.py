"""Several algorithms on the same problems under the same limits: their curves, and what one saves over another."""

from treequest.run.compare.bootstrap import Measurement
from treequest.run.compare.comparison import Comparison
from treequest.run.compare.curves import Curve
from treequest.run.compare.entry import compare

__all__ = ["Comparison", "Curve", "Measurement", "compare"]
