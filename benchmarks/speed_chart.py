"""Draws the manual's chart: `python -m benchmarks.speed_chart REPORT.json… TITLE`.

The reports come from `quell bench --json`. It needs matplotlib.
"""

import json
import sys
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

CHART = Path(__file__).resolve().parents[1] / "docs" / "images" / "speed.png"
BARS = {"oidn-cpu": ("Open Image Denoise 2.5", "#9aa3ad"), "cpu16": ("Quell", "#e8792b")}


def draw(reports: list[Path], title: str) -> None:
    cases = [case for path in reports for case in json.loads(path.read_bytes())["cases"]]
    figure = Figure(figsize=(8, 3), layout="constrained")
    axes = figure.subplots()
    for offset, (name, (label, colour)) in zip((-0.2, 0.2), BARS.items(), strict=True):
        results = [next(r for r in case["results"] if r["name"] == name) for case in cases]
        seconds = [median(result["seconds"]["arrays"]) for result in results]
        rows = [row + offset for row in range(len(cases))]
        notes = [
            f"{time:.1f} s" + (f", {r['speedup']['arrays']:.1f}x as fast" if r["speedup"] else "")
            for time, r in zip(seconds, results, strict=True)
        ]
        axes.bar_label(axes.barh(rows, seconds, 0.38, color=colour, label=label), notes, padding=4)
    labels = [f"{case['quality']}\nprefilter {case['prefilter']}" for case in cases]
    axes.set_yticks(range(len(cases)), labels)
    axes.set_title(title, loc="left", fontsize=10)
    axes.set_xticks([])
    axes.margins(x=0.08)
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(CHART, dpi=110)


if __name__ == "__main__":
    draw([Path(name) for name in sys.argv[1:-1]], sys.argv[-1])
