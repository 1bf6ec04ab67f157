"""The speed and the pressure of the flow round the cylinder."""

from pathlib import Path

from drawing import panels, show
from matplotlib.figure import Figure

EXAMPLE = ["cylinder", "--out", "{folder}/cylinder.vtu"]


def draw(folder: Path) -> Figure:
    figure, (above, below) = panels(rows=2, size=(8, 3.4))
    show(above, folder / "cylinder.vtu", "velocity", label="speed (m/s)")
    show(below, folder / "cylinder.vtu", "pressure", label="pressure (Pa)", colours="magma")
    return figure
