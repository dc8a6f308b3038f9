"""Quality against calls, one panel a world."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

COLORS = {
    "AutoSearch": "#000000",
    "A": "#0072b2",
    "A-beta-stack": "#56b4e9",
    "M": "#009e73",
    "best-of-N": "#e69f00",
    "5-drafts-then-best": "#d55e00",
    "REx": "#cc79a7",
}
COLUMNS = 5
FIRST_CALL = 4  # the first few calls are the same for all, and would flatten the rest


def plot(curves: dict[str, dict[str, dict[str, np.ndarray]]], path: Path) -> None:
    """`curves` is by set of worlds, world and policy."""
    rows = [-(-len(worlds) // COLUMNS) for worlds in curves.values()]
    figure = Figure(figsize=(13, 2.3 * sum(rows) + 1), layout="constrained")
    parts = figure.subfigures(len(rows), height_ratios=rows, squeeze=False).flat
    for part, count, (title, worlds) in zip(parts, rows, curves.items(), strict=True):
        part.suptitle(f"{title.capitalize()} worlds: mean true quality against calls", fontweight="bold")
        for at, (world, policies) in enumerate(worlds.items()):
            axes = part.add_subplot(count, COLUMNS, at + 1, title=world, xscale="log")
            for name, curve in policies.items():
                calls, width = np.arange(FIRST_CALL, len(curve) + 1), 2.2 if name == "AutoSearch" else 1.2
                axes.plot(calls, curve[FIRST_CALL - 1 :], color=COLORS[name], label=name, lw=width, zorder=2 + width)
            axes.set_ylim(bottom=policies["A"][FIRST_CALL - 1])
            axes.set_xticks([4, 8, 16, 32, 64, 128], ["4", "8", "16", "32", "64", "128"])
            axes.minorticks_off()
            axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(COLORS), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
