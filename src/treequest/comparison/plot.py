"""The picture of a comparison."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from treequest.bayes.arrays import Floats
from treequest.common.plots import COLOURS, new_figure, save_figure
from treequest.comparison.bootstrap import interval
from treequest.comparison.curves import Curve, Spending, saving

_LINES = ("-", "--", ":", "-.")
_POINTS = 200


def plot(curves: Mapping[str, Curve], baseline: str, measure: str, path: Path) -> Path:
    """A column for calls and one for cost: the mean scores above, and their paired differences below."""
    spendings: list[Spending] = ["calls", "cost"] if any(curve.cost[-1] for curve in curves.values()) else ["calls"]
    figure = new_figure(path, size=(1 + 5.5 * len(spendings), 7.5))
    panels = figure.subplots(2, len(spendings), sharex="col", sharey="row", squeeze=False, height_ratios=(3, 2))
    for by, (scores, differences) in zip(spendings, panels.T, strict=True):
        _draw(curves, baseline, by, scores, differences)
    base = curves[baseline]
    panels[0, 0].set_ylabel(f"Mean {measure} ({'lower' if base.minimize else 'higher'} is better)")
    panels[1, 0].set_ylabel(f"Difference from {baseline}", parse_math=False)
    figure.suptitle(
        f"{len(base.initial):,} problems. Bands and brackets are 95% intervals, paired by problem.", size=11
    )
    save_figure(figure, path)
    return path


def _draw(curves: Mapping[str, Curve], baseline: str, by: Spending, scores: Any, differences: Any) -> None:
    base, lines, labels = curves[baseline], [], []
    ends = {name: float(getattr(curve, by)[-1]) for name, curve in curves.items()}
    first = min((_first_round(curve, by) for name, curve in curves.items() if ends[name]), default=0.0)
    is_wide = first > 0 and max(ends.values()) > 10 * first
    rivals = [name for name in curves if name != baseline]
    for name, curve in curves.items():
        style = {"color": "#444444", "linestyle": "-"}
        if name != baseline:
            line, colour = divmod(rivals.index(name), len(COLOURS))
            style = {"color": COLOURS[colour], "linestyle": _LINES[line % len(_LINES)]}
        spent = _points(first, ends[name], is_wide)
        lines += scores.plot(spent, curve.scores_at(spent, by)[0], marker="o", markevery=[-1], markersize=4, **style)
        if name == baseline:
            labels.append(f"{name} (baseline)")
            differences.axhline(0, linewidth=1, **style)
        else:
            labels.append(f"{name}: saving {saving(curve, base, by):.2f}")
            spent = _points(first, min(ends[name], ends[baseline]), is_wide)
            gaps = curve.scores_at(spent, by) - base.scores_at(spent, by)
            differences.plot(spent, gaps[0], **style)
            low, high = interval(gaps[1:], len(base.initial))
            differences.fill_between(spent, low, high, color=style["color"], alpha=0.15, linewidth=0)
    for text in scores.legend(lines, labels, fontsize=9).get_texts():
        text.set_parse_math(False)
    differences.set_xlabel(f"{by.capitalize()} for each problem, on average")
    if is_wide:
        differences.set_xscale("log")
        differences.xaxis.get_major_locator().set_params(subs=(1, 2, 5) if max(ends.values()) < 1000 * first else (1,))
        differences.xaxis.set_major_formatter("{x:g}")
        differences.tick_params(axis="x", which="minor", labelbottom=False)
    else:
        differences.locator_params(axis="x", nbins=5)  # small costs have long labels
    for axes in (scores, differences):
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)


def _first_round(curve: Curve, by: Spending) -> float:
    """What was spent by one call a problem. Before that the curve only shows problems getting their first answer."""
    point = min(int(curve.calls.searchsorted(min(1.0, curve.calls[-1] / 2) * (1 - 1e-9))), len(curve.calls) - 1)
    return float(getattr(curve, by)[point])


def _points(first: float, last: float, is_wide: bool) -> Floats:
    points: Floats = (np.geomspace if is_wide and last > first else np.linspace)(min(first, last), last, _POINTS)
    return points
