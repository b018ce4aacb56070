"""Where a target and a transducer may be."""

import numpy as np
from numpy.typing import ArrayLike

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.sampling import mask_at
from synct_gui.core.transforms import describe_point
from synct_gui.plan.case import Case
from synct_gui.transducers.pose import Placement

SCALP_GIVES_MM = 3.0


def require_in_head(case: Case, point_mm: ArrayLike, name: str = "target") -> None:
    anatomy = case.reference.anatomy
    if mask_at(anatomy.head, point_mm):
        return
    hint = (
        f"Coordinates are RAS millimetres, and the middle of the {case.middle_noun} is at "
        f"{describe_point(anatomy.cavity_centre_mm)}."
    )
    if mask_at(anatomy.cavity, flipped := transforms.apply(transforms.LPS_FROM_RAS, point_mm)):
        hint = f"It looks like LPS: in RAS it would be {describe_point(flipped)}."
    raise InputError(f"The {name} {describe_point(point_mm)} is outside the {case.noun}. {hint}")


def in_the_way(case: Case, points_mm: np.ndarray) -> np.ndarray:
    """The real CT's scalp decides where there is one; an sCT's is a guess, so then only its bone counts."""
    # Each skull's own head holds its body.
    others = [skull.anatomy.body for skull in case.skulls.values() if skull is not case.reference]
    return np.logical_or.reduce([mask_at(mask, points_mm) for mask in (case.reference.anatomy.head, *others)])


def cuts_head(case: Case, placement: Placement) -> bool:
    """A housing or a pad may press the scalp in a little."""
    device, points_mm = placement.transducer, placement.surface_points_mm()
    if device.housing or device.pad_mm:
        pressed_mm = device.face_points_mm + (0, 0, SCALP_GIVES_MM)
        points_mm = np.vstack([points_mm, transforms.apply(placement.pose.world_from_device, pressed_mm)])
    return bool(in_the_way(case, points_mm).any())
