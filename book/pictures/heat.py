"""The bracket's temperature at three times."""

from pathlib import Path

from drawing import panels, series, show
from matplotlib.figure import Figure

EXAMPLE = ["heat", "--out", "{folder}"]


def draw(folder: Path) -> Figure:
    figure, row = panels(columns=3, size=(8.5, 3))
    files = dict(series(folder / "heat.pvd"))
    for axes, time in zip(row, (20, 60, 300), strict=True):
        label = "temperature (°C)" if axes is row[-1] else None
        title, eye = f"{time} s", (1, -1.1, 0.8)
        show(axes, files[time], "temperature", label=label, title=title, limits=(20, 200), colours="inferno", eye=eye)
    return figure
