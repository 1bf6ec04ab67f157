"""Draws the fields of VTU files into matplotlib's axes. VTK renders them off screen, through X, EGL or OSMesa."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import vtkmodules.vtkRenderingOpenGL2  # noqa: F401  (registers the renderer)
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray
from vtkmodules.util import numpy_support
from vtkmodules.vtkCommonCore import vtkLookupTable
from vtkmodules.vtkCommonDataModel import vtkPlane
from vtkmodules.vtkFiltersCore import (
    vtkCellDataToPointData,
    vtkCutter,
    vtkFeatureEdges,
    vtkGlyph3D,
    vtkMaskPoints,
    vtkStaticCleanUnstructuredGrid,
)
from vtkmodules.vtkFiltersGeneral import vtkWarpVector
from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter
from vtkmodules.vtkFiltersSources import vtkArrowSource
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader
from vtkmodules.vtkRenderingCore import (
    vtkActor,
    vtkPolyDataMapper,
    vtkRenderer,
    vtkRenderWindow,
    vtkWindowToImageFilter,
)

Point = tuple[float, float, float]

# The side of the rendered square, which is then cropped.
PIXELS = 1600


def panels(rows: int = 1, columns: int = 1, size: tuple[float, float] = (6, 4)) -> tuple[Figure, list[Axes]]:
    """A figure of this size in inches, and its axes row by row."""
    figure = Figure(figsize=size, layout="compressed")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(rows * columns)]


def series(path: Path) -> list[tuple[float, Path]]:
    """The times and files of a .pvd series."""
    sets = ElementTree.parse(path).iter("DataSet")
    return [(float(entry.attrib["timestep"]), path.parent / entry.attrib["file"]) for entry in sets]


def show(
    axes: Axes,
    path: Path,
    field: str,
    *,
    component: int | None = None,
    label: str | None = None,
    title: str = "",
    limits: tuple[float, float] | None = None,
    colours: str = "viridis",
    warp: tuple[str, float] | None = None,
    eye: Point | None = None,
    up: Point | None = None,
    cuts: Sequence[tuple[Point, Point]] = (),
    arrows: str | None = None,
) -> ScalarMappable:
    """Draws a field, or its magnitude if it has several components and none is chosen. Returns its colour scale.

    label: that of a colour bar, which is left out without one.
    warp: a vector field and its factor, by which the body is displaced from its outline.
    eye: the direction from the body to the viewer, with z up. By default the xy plane is seen from above.
    cuts: planes, each a point and a normal, which are drawn instead of the surface.
    arrows: a vector field that is drawn as arrows as well.
    """
    grid = read(path, field)
    # A discontinuous field gives each cell its own points, and so every edge would be one of the outline.
    outline = run(vtkFeatureEdges(), surface(run(vtkStaticCleanUnstructuredGrid(), grid)), ColoringOff=())
    if warp:
        grid.GetPointData().SetActiveVectors(warp[0])
        grid = run(vtkWarpVector(), grid, SetScaleFactor=(warp[1],))
    sheets = [cut(grid, *plane) for plane in cuts] or [surface(grid)]
    values = [scalars(sheet, field, component) for sheet in sheets]
    least, greatest = min(own.min() for own in values), max(own.max() for own in values)
    low, high = limits or (least, greatest)
    scale = ScalarMappable(Normalize(low, high), colours)

    renderer = vtkRenderer()
    add(renderer, outline).GetProperty().SetColor(0.35, 0.35, 0.35)
    for sheet in sheets:
        colour(add(renderer, sheet), colours, low, high, shaded=eye is not None)
        if arrows:
            add(renderer, glyphs(sheet, arrows)).GetProperty().SetColor(1, 1, 1)
    axes.imshow(render(renderer, eye or (0, 0, 1), up or ((0, 0, 1) if eye else (0, 1, 0))))
    axes.set_axis_off()
    axes.set_title(title, fontsize=10)
    if label:
        extend = ["neither", "min", "max", "both"][int(least < low) + 2 * int(greatest > high)]
        axes.figure.colorbar(scale, ax=axes, label=label, shrink=0.8, extend=extend)
    return scale


def run(algorithm: Any, data: Any, **settings: tuple[object, ...]) -> Any:
    """The output of a filter, after the calls that `settings` names."""
    algorithm.SetInputData(data)
    for method, arguments in settings.items():
        getattr(algorithm, method)(*arguments)
    algorithm.Update()
    return algorithm.GetOutput()


def read(path: Path, field: str) -> Any:
    reader = vtkXMLUnstructuredGridReader()
    reader.SetFileName(str(path.resolve(strict=True)))
    reader.Update()
    grid = reader.GetOutput()
    if grid.GetCellData().HasArray(field):
        return run(vtkCellDataToPointData(), grid)
    if not grid.GetPointData().HasArray(field):
        raise KeyError(f"{path} has no field {field!r}")
    return grid


def surface(grid: Any) -> Any:
    return run(vtkDataSetSurfaceFilter(), grid, SetNonlinearSubdivisionLevel=(2,))


def cut(grid: Any, point: Point, normal: Point) -> Any:
    plane = vtkPlane()
    plane.SetOrigin(*point)
    plane.SetNormal(*normal)
    return run(vtkCutter(), grid, SetCutFunction=(plane,))


def scalars(sheet: Any, field: str, component: int | None) -> NDArray[np.float64]:
    """Makes what is to be drawn of a field the sheet's scalars, and returns it."""
    values = np.array(sheet.GetPointData().GetArray(field))
    if values.ndim > 1:
        values = np.linalg.norm(values, axis=1) if component is None else values[:, component]
    sheet.GetPointData().SetScalars(numpy_support.numpy_to_vtk(values, deep=True))  # type: ignore[no-untyped-call]
    return values


def glyphs(sheet: Any, field: str) -> Any:
    sheet.GetPointData().SetActiveVectors(field)
    largest = sheet.GetPointData().GetVectors().GetMaxNorm()
    spread = {"RandomModeOn": (), "SetRandomModeType": (1,), "SetMaximumNumberOfPoints": (150,), "SetOnRatio": (1,)}
    arrow = vtkArrowSource()
    factor = 0.07 * sheet.GetLength() / largest
    return run(
        vtkGlyph3D(),
        run(vtkMaskPoints(), sheet, **spread),
        SetSourceConnection=(arrow.GetOutputPort(),),
        SetScaleModeToScaleByVector=(),
        SetScaleFactor=(factor,),
    )


def add(renderer: vtkRenderer, data: Any) -> Any:
    mapper, actor = vtkPolyDataMapper(), vtkActor()
    mapper.SetInputData(data)
    mapper.ScalarVisibilityOff()
    actor.SetMapper(mapper)
    actor.GetProperty().SetLineWidth(2.5)
    actor.GetProperty().LightingOff()
    renderer.AddActor(actor)
    return actor


def colour(actor: Any, colours: str, low: float, high: float, shaded: bool) -> None:
    table, mapper = vtkLookupTable(), actor.GetMapper()
    table.SetNumberOfTableValues(256)
    for index, rgba in enumerate(colormaps[colours](np.linspace(0, 1, 256))):
        table.SetTableValue(index, *rgba)
    mapper.SetLookupTable(table)
    mapper.SetScalarRange(low, high)
    mapper.ScalarVisibilityOn()
    mapper.InterpolateScalarsBeforeMappingOn()
    actor.GetProperty().SetLighting(shaded)
    actor.GetProperty().SetAmbient(0.55)
    actor.GetProperty().SetDiffuse(0.55)


def render(renderer: vtkRenderer, eye: Point, up: Point) -> NDArray[np.uint8]:
    """The scene on white, cropped to what it shows."""
    camera, window = renderer.GetActiveCamera(), vtkRenderWindow()
    camera.ParallelProjectionOn()
    camera.SetPosition(*eye)
    camera.SetViewUp(*up)
    renderer.SetBackground(1, 1, 1)
    renderer.ResetCamera()
    window.SetOffScreenRendering(True)
    window.SetMultiSamples(0)
    window.SetSize(PIXELS, PIXELS)
    window.AddRenderer(renderer)
    window.Render()
    grab = vtkWindowToImageFilter()
    grab.SetInput(window)
    grab.ReadFrontBufferOff()
    grab.Update()
    image = np.array(grab.GetOutput().GetPointData().GetScalars()).reshape(PIXELS, PIXELS, 3)[::-1]
    rows, columns = np.nonzero((image < 255).any(axis=2))
    return image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
