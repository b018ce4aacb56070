"""Skull surfaces as binary STL."""

from pathlib import Path

import numpy as np

from synct_gui.core.files import atomic_path
from synct_gui.imaging.surfaces import Surface

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def write_stl(surface: Surface, description: str, path: Path) -> None:
    """In RAS millimetres. Slicer takes a mesh for LPS unless its header says otherwise."""
    facets = np.zeros(len(surface.triangles), _FACET)
    facets["corners"] = corners = surface.points_mm[surface.triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets["normal"] = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    header = f"SPACE=RAS {description}".encode("ascii", "replace")[:80].ljust(80)
    with atomic_path(path) as partial:
        partial.write_bytes(header + len(facets).to_bytes(4, "little") + facets.tobytes())
