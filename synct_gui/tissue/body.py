"""Acoustic properties away from the head. Soft tissue is told by its HU, and bone is as a mapping has it."""

import numpy as np
from numpy.typing import ArrayLike

from synct_gui.tissue.mapping import WATER, Mapping, Material

# The IT'IS Foundation's, with the attenuation at 1 MHz. The marrow is yellow, as in an adult's long bones.
FAT = Material(speed_m_s=1440, density_kg_m3=911, attenuation_db_cm_mhz=0.38)
MUSCLE = Material(speed_m_s=1588, density_kg_m3=1090, attenuation_db_cm_mhz=0.62)
MARROW = Material(speed_m_s=1372, density_kg_m3=980, attenuation_db_cm_mhz=0.38)

FAT_BELOW_HU = -35.0
_SKIN_HU, _FAT_HU, _MUSCLE_HU = -500.0, (-499.0, -80.0), (10.0, 100.0)


def body_tissue(hu: ArrayLike, mapping: Mapping) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Speed, density and attenuation. Between two tissues' HU a voxel holds some of each. The air is water."""
    hu = np.asarray(hu, float)
    knots = (_SKIN_HU, *_FAT_HU, *_MUSCLE_HU, max(mapping.bone_from_hu, _MUSCLE_HU[1] + 1))
    soft = np.transpose([[value for _, value in each] for each in (WATER, FAT, FAT, MUSCLE, MUSCLE)])
    speed, density, attenuation = (
        np.where(hu < knots[-1], np.interp(hu, knots, [*of_soft, lightest]), of_bone)
        for of_soft, lightest, of_bone in zip(soft, mapping.bone(knots[-1]), mapping.bone(hu), strict=True)
    )
    return speed, density, attenuation
