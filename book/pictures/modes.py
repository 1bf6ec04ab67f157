"""The bracket's lowest six mode shapes, each coloured by its displacement."""

from pathlib import Path

from drawing import panels, read, show
from matplotlib.figure import Figure

EXAMPLE = ["modes", "--out", "{folder}/modes.vtu"]

# The largest displacement that is drawn, in millimetres.
AMPLITUDE = 12


def draw(folder: Path) -> Figure:
    figure, grid = panels(2, 3, size=(8, 5.5))
    path = folder / "modes.vtu"
    for number, axes in enumerate(grid, 1):
        name = f"mode_{number}"
        factor = AMPLITUDE / read(path, name).GetPointData().GetArray(name).GetMaxNorm()
        show(axes, path, name, title=f"mode {number}", warp=(name, factor), eye=(1, -1.1, 0.8))
    return figure
