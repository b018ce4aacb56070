"""Any part but the head, for sound and heat alike: fat, muscle, cortex and marrow, in water."""

from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from synct_gui.acoustics.media import medium_kernels as zone
from synct_gui.acoustics.media.scan_medium import ScanMedium, property_table, table_hu
from synct_gui.core import morphology
from synct_gui.core.hounsfield import AIR_BELOW_HU, CANCELLOUS_HU
from synct_gui.core.sampling import resample, spline_coefficients
from synct_gui.core.volume import Volume
from synct_gui.imaging.bones import SPACING_MM, filled_bone
from synct_gui.imaging.masks import Anatomy
from synct_gui.tissue.body import MARROW, MUSCLE, body_tissue
from synct_gui.tissue.mapping import Mapping

_SKIN_MM, _GAS_FROM_MM = 2.0, 6.0
_SHAPES: WeakKeyDictionary[Anatomy, tuple[Volume, Volume]] = WeakKeyDictionary()


def _zones(anatomy: Anatomy) -> Volume:
    """Bone has a sharp surface, against muscle outside and marrow within. All else goes by its HU."""
    hu, body = resample(anatomy.hu, anatomy.body.grid).data, anatomy.body.data
    zones = np.where(morphology.touching(body), np.uint8(zone.BY_HU), np.uint8(zone.WATER_ZONE))
    solid = filled_bone((hu >= CANCELLOUS_HU) & body)
    zones[morphology.touching(solid) & ~morphology.eroded(solid, SPACING_MM, SPACING_MM)] = zone.SKIN_OR_BONE
    zones[morphology.touching(solid & (hu < CANCELLOUS_HU)) & (zones == zone.BY_HU)] = zone.BRAIN_OR_BONE
    gas = morphology.eroded(body, SPACING_MM, _GAS_FROM_MM) & (hu < AIR_BELOW_HU)
    zones[morphology.touching(gas)] = zone.AIR_OR_BONE
    return anatomy.body.with_data(zones)


class BodyMedium(ScanMedium):
    """In the table and the zones, marrow has the brain's place and muscle the scalp's."""

    tissues = ("skin", "bone", "fat", "muscle", "marrow")
    bulk, fills_beam = MUSCLE, True

    def __init__(
        self, anatomy: Anatomy, mapping: Mapping, air_as_water: bool = False, scalp_inset_mm: float | None = None
    ) -> None:
        """With an inset, the tissue stops that far under the skin, so that the shell stays clear of a device on it."""
        if anatomy not in _SHAPES:
            _SHAPES[anatomy] = _zones(anatomy), anatomy.hu.with_data(spline_coefficients(anatomy.hu.data))
        self.mapping, self.head, self._air_as_water = mapping, anatomy.head, air_as_water
        self.scalp_inset_mm = inset_mm = scalp_inset_mm or 0.0
        zones, self.hu_spline = _SHAPES[anatomy]
        within = morphology.eroded(self.head.data, SPACING_MM, inset_mm) if inset_mm else zones.data > 0
        self.zones, self.body = zones.with_data(zones.data * within), zones.with_data(within)
        self.solved = zones.with_data(morphology.touching(within) & self.head.data)
        self.unsolved_skin_mm = max(0.0, inset_mm - SPACING_MM)

    @cached_property
    def interior(self) -> Volume:
        """All that lies under the skin."""
        return self.head.with_data(morphology.eroded(self.head.data, SPACING_MM, _SKIN_MM))

    @property
    def mean_skull_speed_m_s(self) -> float:
        return float(self.mapping.bone(self.mapping.bone_from_hu)[0])

    def table(self, frequency_hz: float) -> np.ndarray:
        return _table(self.mapping, frequency_hz, self._air_as_water)


@lru_cache(maxsize=8)
def _table(mapping: Mapping, frequency_hz: float, air_as_water: bool) -> np.ndarray:
    by_hu = body_tissue(table_hu(mapping), mapping)
    return property_table(MARROW, MUSCLE, by_hu, frequency_hz, air_as_water)
