"""The README's picture of the speed table."""

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from benchmarks.timing import shown

OURS, THEIRS = "#0b6bcb", "#8a8f98"


def draw(rows, path):
    figure = Figure(figsize=(9, 0.36 * len(rows) + 1), layout="constrained")
    axes = figure.subplots()
    for y, row in enumerate(rows):
        axes.plot([row.ours, row.theirs], [y, y], color="#d5d8dc", linewidth=2, zorder=1)
        note = f"{row.peer}, {row.theirs / row.ours:,.{0 if row.theirs > 10 * row.ours else 1}f}x"
        at = (max(row.ours, row.theirs), y)
        axes.annotate(note, at, (8, 0), textcoords="offset points", va="center", fontsize=8.5)
    axes.scatter([row.ours for row in rows], range(len(rows)), color=OURS, label="streamnovelty")
    axes.scatter([row.theirs for row in rows], range(len(rows)), color=THEIRS, label="peer")
    labels = [f"{row.work.replace('`', '')}  ({row.size})" for row in rows]
    axes.set(xscale="log", xlim=(2e-6, 300), yticks=range(len(rows)), yticklabels=labels)
    axes.set(
        ylim=(len(rows) - 0.5, -0.5),
        xlabel="Time on one thread, and the peer's as a multiple of ours",
    )
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: shown(value)))
    axes.tick_params(labelsize=9, left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(path, dpi=130)
