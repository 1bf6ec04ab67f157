"""The mount as its reduced model finds it, and that model's errors against its size."""

from pathlib import Path

import numpy as np
from drawing import panels, show
from matplotlib.figure import Figure

EXAMPLE = ["reduced_rubber", "--out", "{folder}"]


def draw(folder: Path) -> Figure:
    figure, (mount, errors) = panels(columns=2, size=(8.5, 3.4))
    label, warp = "displacement (mm)", ("displacement", 1)
    show(mount, folder / "mount.vtu", "displacement", label=label, warp=warp, eye=(0.35, -1, 0.35))
    table = np.genfromtxt(folder / "errors.csv", delimiter=",", names=True)
    errors.semilogy(table["modes"], table["error"], "o-", label="error")
    errors.semilogy(table["modes"], table["projection_error"], "--", label="best approximation")
    errors.set(xlabel="modes", ylabel="largest over the samples, relative")
    errors.legend()
    return figure
