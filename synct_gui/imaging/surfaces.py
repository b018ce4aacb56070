"""Triangle meshes of bone."""

from dataclasses import dataclass

import numpy as np

from synct_gui.core.hounsfield import AIR_HU
from synct_gui.core.sampling import coarsened
from synct_gui.core.volume import Volume


@dataclass(frozen=True, eq=False)
class Surface:
    points_mm: np.ndarray
    triangles: np.ndarray
    """Anticlockwise, seen from outside."""
    normals: np.ndarray
    """Outwards, at each point."""


def iso_surface(volume: Volume, level: float, spacing_mm: float, outside: float = AIR_HU) -> Surface:
    """Closed where the volume ends. VTK's flying edges release the GIL, unlike scikit-image's marching cubes."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    coarse = coarsened(volume, spacing_mm, outside)
    grid, values = coarse.grid.padded(1), np.pad(coarse.data, 1, constant_values=outside)
    image = vtkImageData()
    image.SetDimensions(*values.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(values.ravel(order="F"), deep=True))
    contour = vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, level)
    contour.Update()
    mesh = contour.GetOutput()
    if not mesh.GetNumberOfPoints():
        return Surface(np.zeros((0, 3)), np.zeros((0, 3), int), np.zeros((0, 3)))
    normals = vtk_to_numpy(mesh.GetPointData().GetNormals()) @ grid.voxel_from_world[:3, :3] * spacing_mm
    triangles = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3).astype(int)
    return Surface(grid.to_world(vtk_to_numpy(mesh.GetPoints().GetData())), triangles, normals)
