"""The greedy search's bound, and the bracket's corner in the reduced model and in the full problem."""

from pathlib import Path

import numpy as np
from drawing import panels
from matplotlib.figure import Figure

EXAMPLE = ["reduced_heat", "--out", "{folder}"]


def draw(folder: Path) -> Figure:
    figure, (search, corner) = panels(columns=2, size=(8.5, 3.2))
    bounds = np.loadtxt(folder / "search.csv")
    search.semilogy(np.arange(1, len(bounds) + 1), bounds, "o-")
    search.set(xlabel="full runs", ylabel="largest relative bound")
    table = np.genfromtxt(folder / "corner.csv", delimiter=",", names=True)
    corner.plot(table["time"], table["full"], label="full")
    corner.plot(table["time"], table["reduced"], ".", label="reduced")
    corner.set(xlabel="time (s)", ylabel="corner above the air (K)")
    corner.legend()
    return figure
