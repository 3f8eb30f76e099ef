"""The benchmarks' pictures."""

from pathlib import Path
from typing import Any

from gains import Gains
from matplotlib import pyplot, rcParams  # type: ignore[import]

COLOURS = ["#2b6cd4", "#1f8a70", "#a8741a"]
rcParams.update({"svg.fonttype": "none", "font.size": 10, "axes.spines.top": False, "axes.spines.right": False})


def save(figure: Any, file: Path) -> None:
    figure.savefig(file, metadata={"Date": None, "Creator": None})


def draw_gains(gains: dict[str, dict[str, Gains]], peer: str, caption: str, file: Path) -> None:
    """One panel for each title."""
    columns = 2 if len(gains) == 4 else min(len(gains), 3)
    rows = -(-len(gains) // columns)
    height = 1.2 + 0.3 * max(map(len, gains.values()))
    figure, grid = pyplot.subplots(rows, columns, figsize=(9, rows * height + 0.6), squeeze=False, layout="constrained")
    most = max(max(each.cpu_us, each.rate, 1) for workloads in gains.values() for each in workloads.values())
    for panel, (title, workloads) in zip(grid.flat, gains.items()):
        series = {"CPU per request": [each.cpu_us for each in workloads.values()],
                  "requests per second": [each.rate for each in workloads.values()]}
        for number, (label, values) in enumerate(series.items()):
            places = [row + 0.4 * number - 0.2 for row in range(len(values))]
            bars = panel.barh(places, values, 0.38, color=COLOURS[number], label=label)
            panel.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
        panel.set_yticks(range(len(workloads)), list(workloads))
        panel.invert_yaxis()
        panel.axvline(1, color="#66707e", linewidth=0.8, linestyle="--")
        panel.set(xlim=(0, 1.15 * most), xlabel=f"gain over {peer}")
        panel.set_title(title, fontsize=10)
    for panel in grid.flat[len(gains):]:
        panel.set_axis_off()
    # An empty title keeps room for the legend.
    figure.suptitle(" ")
    figure.legend(*grid[0][0].get_legend_handles_labels(), frameon=False, ncols=2, loc="upper center")
    figure.supxlabel(caption, fontsize=8)
    save(figure, file)


def draw_hit_ratios(lines: dict[str, list[tuple[float, float]]], events: dict[str, float], file: Path) -> None:
    figure, panel = pyplot.subplots(figsize=(9, 3.4), layout="constrained")
    # The last is dotted, so that a line under it still shows.
    for colour, style, (label, points) in zip(reversed(COLOURS), ["-", "-", ":"], lines.items()):
        panel.plot(*zip(*points), color=colour, label=label, linestyle=style, linewidth=3.5 if style == ":" else 1.8)
    for label, second in events.items():
        panel.axvline(second, color="#66707e", linewidth=0.8, linestyle="--")
        panel.text(second, 1.02, label, transform=panel.get_xaxis_transform(), ha="center")
    panel.set(xlabel="seconds", ylabel="hit ratio, %")
    panel.legend(frameon=False, loc="lower right")
    save(figure, file)


def draw_stale_reads(subjects: dict[str, dict[str, tuple[int, float, float]]], reads: int, file: Path) -> None:
    """For each subject and fault: the stale reads, and the shares of reads that missed and of writes that failed."""
    figure, panels = pyplot.subplots(3, figsize=(9, 5.4), sharex=True, height_ratios=[2, 1, 1], layout="constrained")
    rows = [(f"stale reads,\nof about {round(reads, -3):,}", "{:,}"), ("misses", "{:.1%}"),
            ("failed\nwrites", "{:.1%}")]
    for row, (panel, (title, form)) in enumerate(zip(panels, rows)):
        for number, (colour, (label, faults)) in enumerate(zip(reversed(COLOURS), subjects.items())):
            places = [column + 0.27 * (number - 1) for column in range(len(faults))]
            heights = [figures[row] for figures in faults.values()]
            panel.bar_label(panel.bar(places, heights, 0.25, color=colour, label=label),
                            [form.format(height) for height in heights], padding=2, color=colour, fontweight="bold")
            panel.set_xticks(range(len(faults)), list(faults))
        panel.set(ylabel=title, yticks=[], ymargin=0.2)
    panels[0].legend(frameon=False, ncols=len(subjects), loc="lower center", bbox_to_anchor=(0.5, 1.02))
    save(figure, file)
