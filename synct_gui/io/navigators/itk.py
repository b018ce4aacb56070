"""ITK transforms. SynCT's own have the device on +z as Slicer shows them, and BabelBrain's have it on −z."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.transforms import LPS_FROM_RAS
from synct_gui.io.navigators.trajectory import OTHER_SIDE, Trajectory, numbers, own_settings

_NEGATED = transforms.affine(-1.0)


def _read(text: str, side: str) -> Iterator[Trajectory]:
    for block in re.split(r"^\s*Transform\s*:", text, flags=re.MULTILINE)[1:]:
        kind = block.split()[0]
        if not re.fullmatch(r"(AffineTransform|MatrixOffsetTransformBase)_(double|float)_3_3", kind):
            raise InputError(f"it holds a {kind[:40]}, where only 3D affine transforms are read.")
        values = dict(re.findall(r"^\s*(\w+)\s*:(.*)$", block, re.MULTILINE))
        linear, shift = np.split(numbers(values["Parameters"].split(), "Parameters").reshape(12), [9])
        linear, centre = linear.reshape(3, 3), numbers(values["FixedParameters"].split(), "FixedParameters").reshape(3)
        shown = np.linalg.inv(LPS_FROM_RAS @ transforms.affine(linear, shift + centre - linear @ centre) @ LPS_FROM_RAS)
        settings = own_settings(block)
        if np.linalg.det(shown) < 0:  # only BabelBrain writes these, by negating a Brainsight pose
            yield Trajectory("", shown @ _NEGATED, settings=settings)
        elif settings:
            yield Trajectory("", shown, settings=settings)
        else:
            yield Trajectory("", shown @ OTHER_SIDE if side == "minus-z" else shown, stored_side=side)


def read_transforms(text: str) -> Iterator[Trajectory]:
    return _read(text, "plus-z")


def read_babelbrain(text: str) -> Iterator[Trajectory]:
    return _read(text, "minus-z")


def itk_text(world_from_moving: Sequence[np.ndarray], comments: Sequence[str] = ()) -> str:
    """ITK stores the resampling direction, in LPS; Slicer shows the matrices given here."""
    lines = ["#Insight Transform File V1.0"]
    for index, matrix in enumerate(world_from_moving):
        stored = LPS_FROM_RAS @ np.linalg.inv(matrix) @ LPS_FROM_RAS
        parameters = " ".join(f"{value:.17g}" for value in (*stored[:3, :3].ravel(), *stored[:3, 3]))
        lines += [
            f"#Transform {index}",
            "Transform: AffineTransform_double_3_3",
            f"Parameters: {parameters}",
            "FixedParameters: 0 0 0",
        ]
        if comments and comments[index]:
            lines.append(f"# {comments[index]}")
    return "\n".join(lines) + "\n"


def write_transforms(trajectories: Sequence[Trajectory]) -> str:
    return itk_text([each.world_from_target for each in trajectories], [each.comment for each in trajectories])


def write_babelbrain(trajectories: Sequence[Trajectory]) -> str:
    return itk_text([each.world_from_target @ _NEGATED for each in trajectories], [t.comment for t in trajectories])
