"""The deformed bracket, coloured by von Mises stress."""

from pathlib import Path

from drawing import panels, show
from matplotlib.figure import Figure

EXAMPLE = ["bracket", "--out", "{folder}/bracket.vtu"]


def draw(folder: Path) -> Figure:
    figure, (axes,) = panels(size=(5, 4))
    label, warp = "von Mises stress (MPa)", ("displacement", 40)
    show(axes, folder / "bracket.vtu", "von_mises", label=label, limits=(0, 120), warp=warp, eye=(1, -1.1, 0.8))
    return figure
