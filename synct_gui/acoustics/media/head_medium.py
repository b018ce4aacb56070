"""A head for sound and heat alike: bone by its HU, brain in the cavity, air in the sinuses, and scalp around them."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from synct_gui.acoustics.media import medium_kernels as zone
from synct_gui.acoustics.media.scan_medium import ScanMedium, property_table, table_hu
from synct_gui.core import morphology
from synct_gui.core.hounsfield import AIR_BELOW_HU
from synct_gui.core.sampling import resample, spline_coefficients
from synct_gui.core.volume import Volume
from synct_gui.imaging.masks import Anatomy
from synct_gui.tissue.mapping import WATER, Mapping

_POCKET_MOUTH_MM = 2.0
_SCALP_FROM_CAVITY_MM, _SOLVED_BEYOND_MM = 28.0, 2.0


@dataclass(eq=False)
class _Shape:
    """What every mapping shares, and takes a second to make."""

    zones: Volume
    interior: Volume
    hu_spline: Volume
    skull_hu: np.ndarray
    with_scalp: dict[float, tuple[Volume, Volume, Volume]] = field(default_factory=dict)
    """The zones, the body and the solved mask, by the scalp's inset."""


_SHAPES: WeakKeyDictionary[Anatomy, _Shape] = WeakKeyDictionary()


def _shape_of(anatomy: Anatomy) -> _Shape:
    if anatomy not in _SHAPES:
        hu = resample(anatomy.hu, anatomy.body.grid).data
        # The cavity's outermost voxels are partly bone, where the pressure can be far higher than in the brain.
        interior = anatomy.cavity.with_data(~morphology.touching(~anatomy.cavity.data))
        spline = anatomy.hu.with_data(spline_coefficients(anatomy.hu.data))
        _SHAPES[anatomy] = _Shape(_zones(anatomy, hu), interior, spline, hu[anatomy.skull.data])
    return _SHAPES[anatomy]


def _with_scalp(anatomy: Anatomy, zones: Volume, inset_mm: float) -> tuple[Volume, Volume, Volume]:
    spacing_mm = zones.grid.spacing_mm
    near = morphology.dilated(anatomy.cavity.data, spacing_mm, _SCALP_FROM_CAVITY_MM)
    scalp = morphology.eroded(anatomy.head.data, spacing_mm, inset_mm) & near
    is_skin = scalp & (zones.data == zone.WATER_ZONE) & (resample(anatomy.hu, zones.grid).data >= AIR_BELOW_HU)
    body = anatomy.body.data | scalp
    solved = morphology.dilated(body, spacing_mm, _SOLVED_BEYOND_MM) & anatomy.head.data
    return (
        zones.with_data(np.where(is_skin, np.uint8(zone.SKIN_ZONE), zones.data)),
        zones.with_data(body),
        zones.with_data(solved),
    )


class HeadMedium(ScanMedium):
    tissues = ("skin", "bone", "brain")
    fills_beam = False

    def __init__(
        self, anatomy: Anatomy, mapping: Mapping, air_as_water: bool = False, scalp_inset_mm: float | None = None
    ) -> None:
        """The scalp's tissue stops this far under the skin, so that the shell stays clear of a device that rests there.

        With no inset, the solve ends at the skull.
        """
        shape = _shape_of(anatomy)
        self.mapping, self.bulk, self.head, self.scalp_inset_mm = mapping, mapping.brain, anatomy.head, scalp_inset_mm
        self._air_as_water, self._shape, self.hu_spline = air_as_water, shape, shape.hu_spline
        self.unsolved_skin_mm = (scalp_inset_mm or 0) - _SOLVED_BEYOND_MM
        if scalp_inset_mm is None:
            self.zones, self.body = shape.zones, anatomy.body
            self.solved = self.body.with_data(morphology.touching(self.body.data))
        else:
            if scalp_inset_mm not in shape.with_scalp:
                shape.with_scalp[scalp_inset_mm] = _with_scalp(anatomy, shape.zones, scalp_inset_mm)
            self.zones, self.body, self.solved = shape.with_scalp[scalp_inset_mm]

    @property
    def interior(self) -> Volume:
        return self._shape.interior

    @cached_property
    def mean_skull_speed_m_s(self) -> float:
        return float(self.mapping.bone(self._shape.skull_hu)[0].mean())

    def table(self, frequency_hz: float) -> np.ndarray:
        return _table(self.mapping, frequency_hz, self._air_as_water)


def _zones(anatomy: Anatomy, hu: np.ndarray) -> Volume:
    """Each soft tissue's zone takes in the bone voxels beside it, so that the CT alone places the boundary."""
    skull, cavity, body = anatomy.skull.data, anatomy.cavity.data, anatomy.body.data
    air = body & (hu < AIR_BELOW_HU)
    near_air = morphology.touching(air)
    enclosed = morphology.closed(skull | cavity, anatomy.body.grid.spacing_mm, _POCKET_MOUTH_MM)
    near_skull = morphology.touching(skull)
    zones = np.where(near_skull, np.uint8(zone.SKIN_OR_BONE), np.uint8(zone.WATER_ZONE))
    zones[enclosed & ~morphology.touching(~enclosed)] = zone.BY_HU
    near_cavity = morphology.touching(cavity)
    zones[cavity] = zone.BRAIN_ZONE
    zones[near_cavity & near_skull] = zone.BRAIN_OR_BONE
    zones[near_cavity & ~near_skull & enclosed] = zone.BRAIN_ZONE
    zones[air | near_air & body & ~cavity] = zone.AIR_OR_BONE
    return anatomy.body.with_data(zones)


@lru_cache(maxsize=8)
def _table(mapping: Mapping, frequency_hz: float, air_as_water: bool) -> np.ndarray:
    by_hu = mapping.bone(table_hu(mapping))
    return property_table(mapping.brain, mapping.scalp or WATER, by_hu, frequency_hz, air_as_water)
