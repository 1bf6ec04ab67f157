"""The strength of the electric field in three resonances of the box, on two planes through its centre."""

from pathlib import Path

from drawing import panels, show
from matplotlib.figure import Figure

EXAMPLE = ["cavity", "--out", "{folder}/cavity.vtu"]

CENTRE = (0.5, 0.4, 0.3)


def draw(folder: Path) -> Figure:
    figure, grid = panels(1, 3, size=(9, 3))
    for axes, number in zip(grid, (1, 2, 6), strict=True):
        cuts = [(CENTRE, (0.0, 0.0, 1.0)), (CENTRE, (0.0, 1.0, 0.0))]
        show(axes, folder / "cavity.vtu", f"mode_{number}", title=f"mode {number}", eye=(0.6, -1.2, 0.8), cuts=cuts)
    return figure
