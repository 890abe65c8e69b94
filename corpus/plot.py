"""Predicted against measured cycles, beside the same for the stall-sum baseline."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from corpus.predictions import Prediction

COLOURS = {"measured": "#0072b2", "extended": "#d55e00", "published": "#009e73"}
LIMITS = (10, 50_000)


def plot(predictions: Sequence[Prediction], path: Path) -> None:
    figure = Figure(figsize=(10, 5), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for panel, title, field in zip(
        panels, ("sassperf", "sum of stall counts"), ("cycles", "stall_sum"), strict=True
    ):
        panel.plot(LIMITS, LIMITS, color="0.6", linewidth=0.8, zorder=0)
        for name, colour in COLOURS.items():
            some = [each for each in predictions if each.case.set == name]
            predicted = [max(getattr(each, field), LIMITS[0]) for each in some]
            measured = [each.case.cycles for each in some]
            panel.scatter(measured, predicted, s=7, color=colour, alpha=0.6, linewidths=0, label=name)
        panel.set(title=title, xscale="log", yscale="log", xlim=LIMITS, ylim=LIMITS, aspect="equal")
        panel.set_xlabel("measured cycles per iteration")
    panels[0].set_ylabel("predicted cycles per iteration")
    panels[0].legend(markerscale=2.5, frameon=False)
    figure.savefig(path, dpi=110)
