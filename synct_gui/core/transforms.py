"""4 x 4 transforms between frames. `a_from_b` takes coordinates in b to coordinates in a."""

import numpy as np
from numpy.typing import ArrayLike

Point = tuple[float, float, float]

LPS_FROM_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def affine(linear: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> np.ndarray:
    """`linear` is a 3 x 3 matrix, or one or three scale factors."""
    matrix = np.eye(4)
    matrix[:3, :3] = linear if np.ndim(linear) == 2 else np.eye(3) * np.asarray(linear)
    matrix[:3, 3] = offset
    return matrix


def apply(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Transform points of shape (..., 3)."""
    return np.asarray(points, dtype=float) @ matrix[:3, :3].T + matrix[:3, 3]


def unit(vectors: ArrayLike) -> np.ndarray:
    return np.asarray(vectors, dtype=float) / np.linalg.norm(vectors, axis=-1, keepdims=True)


def as_point(values: ArrayLike) -> Point:
    x, y, z = np.asarray(values, dtype=float).tolist()
    return x, y, z


def describe_point(point: ArrayLike) -> str:
    return "({:.1f}, {:.1f}, {:.1f})".format(*as_point(point))
