"""The thermal block's first modes, and its errors against the size of the model."""

from pathlib import Path

import numpy as np
from drawing import show
from matplotlib.figure import Figure

EXAMPLE = ["reduced_block", "--out", "{folder}"]


def draw(folder: Path) -> Figure:
    figure = Figure(figsize=(8.5, 3.8), layout="compressed")
    grid = figure.add_gridspec(2, 5)
    for place, mode in enumerate((0, 1, 4, 11)):
        axes = figure.add_subplot(grid[divmod(place, 2)])
        show(axes, folder / "modes.vtu", f"mode_{mode}", title=f"mode {mode}", colours="coolwarm")
    axes, table = figure.add_subplot(grid[:, 2:]), np.genfromtxt(folder / "errors.csv", delimiter=",", names=True)
    axes.semilogy(table["modes"], table["bound"], label="bound")
    axes.semilogy(table["modes"], table["error"], label="error")
    axes.semilogy(table["modes"], table["projection_error"], "--", label="best approximation")
    axes.semilogy(table["modes"], table["singular_value"] / table["singular_value"][0], ":", label="singular value")
    axes.set(xlabel="modes", ylabel="largest over the samples, relative")
    axes.legend()
    return figure
