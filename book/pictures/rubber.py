"""The twisted rubber bar, coloured by von Mises stress."""

from pathlib import Path

from drawing import panels, show
from matplotlib.figure import Figure

EXAMPLE = ["rubber", "--out", "{folder}/rubber.vtu"]


def draw(folder: Path) -> Figure:
    figure, (axes,) = panels(size=(6, 3))
    label, warp = "von Mises stress (MPa)", ("displacement", 1)
    show(axes, folder / "rubber.vtu", "von_mises", label=label, warp=warp, eye=(0.6, -1, 0.5))
    return figure
