import pytest

from benchmarks.thoughts import PAPER, mean_point, simulate
from benchmarks.thoughts_model import Fit
from treequest.thoughts.sweep import BFS


@pytest.mark.slow
@pytest.mark.needs("shared")
def test_bookkeeping_in_code_halves_the_tokens_at_the_papers_accuracy(shared):
    runs = simulate(Fit(shared / "data" / "thoughts"), seeds=3, sizes={BFS: [3]}, own_prompts=False)
    ours, paper = mean_point(runs[BFS, 3]), mean_point(runs[PAPER, 5])
    # The simulation is a fair baseline only while it lands near the real run.
    assert paper.accuracy == pytest.approx(0.62, abs=0.05)
    assert paper.tokens == pytest.approx(1_935_795, rel=0.05)
    assert ours.accuracy >= paper.accuracy
    assert ours.tokens <= paper.tokens / 2
