"""Several algorithms on the same problems under the same limits: their curves, and what one saves over another."""

from treequest.comparison.bootstrap import Measurement
from treequest.comparison.curves import Curve
from treequest.comparison.entry import compare
from treequest.comparison.result import Comparison

__all__ = ["Comparison", "Curve", "Measurement", "compare"]
