"""Where a sonication's sound becomes heat: α p² / (ρ c), with the very tissues that the sound was solved in."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from synct_gui.acoustics.media import medium_kernels as zone
from synct_gui.acoustics.media.medium import DENSITY, LOSS, material_properties
from synct_gui.acoustics.media.scan_medium import ScanMedium
from synct_gui.acoustics.onward import onward_field
from synct_gui.acoustics.simulation import Simulation
from synct_gui.core.hounsfield import AIR_BELOW_HU
from synct_gui.core.parallel import parallel_map, spans
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import resample, resample_labels, resample_mask
from synct_gui.core.volume import Grid, Volume
from synct_gui.tissue.body import FAT_BELOW_HU
from synct_gui.tissue.mapping import SKIN as SKIN_SOUND
from synct_gui.tissue.mapping import WATER
from synct_gui.tissue.thermal import TISSUES

SKIN, BONE, BRAIN, FAT, MUSCLE, MARROW, COUPLING, HELD, AIR = range(9)
_LIGHTEST_BONE, _NEGLIGIBLE_SKIN_MM = 1.12, 1.0
_LABEL_OF_ZONE = {zone.BRAIN_ZONE: BRAIN, zone.BRAIN_OR_BONE: BRAIN, zone.BY_HU: BONE, zone.AIR_OR_BONE: AIR}
_LABELS = np.array([_LABEL_OF_ZONE.get(each, SKIN) for each in range(zone.BY_HU + 1)], np.uint8)


@dataclass(frozen=True, eq=False)
class Deposition:
    heat_w_m3: list[Volume]
    """While the sound is on: in the solved box, and beyond it. They do not overlap."""
    peak_pa: dict[str, float]
    """In each tissue."""


def _of_head(medium: ScanMedium, grid: Grid, zones: np.ndarray) -> np.ndarray:
    return _LABELS[zones]


def _of_body(medium: ScanMedium, grid: Grid, zones: np.ndarray) -> np.ndarray:
    hu = resample(medium.hu_spline, grid).data
    labels = np.where(hu < FAT_BELOW_HU, np.uint8(FAT), np.uint8(MUSCLE))
    labels[zones == zone.BRAIN_OR_BONE] = MARROW
    labels[(zones == zone.AIR_OR_BONE) & (hu < AIR_BELOW_HU)] = AIR
    labels[~resample_mask(medium.interior, grid).data] = SKIN
    return labels


def tissues_on(medium: ScanMedium, grid: Grid, frequency_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's label, with `HELD` outside the head; and its loss, 2kα/ρ in 1/mm² and relative to water."""
    labels, loss = np.empty(grid.shape, np.uint8), np.empty(grid.shape, np.float32)
    skin_loss = material_properties(medium.mapping.scalp or SKIN_SOUND, frequency_hz)[LOSS]

    def fill(part: slice) -> None:
        slab = grid.cropped((part, *(slice(0, n) for n in grid.shape[1:])))
        sampled, zones = medium.sample(slab, frequency_hz), resample_labels(medium.zones, slab).data
        here = (_of_head if "brain" in medium.tissues else _of_body)(medium, slab, zones)
        here[(sampled[DENSITY] > _LIGHTEST_BONE) & (zones >= zone.SKIN_OR_BONE)] = BONE
        here[(here == SKIN) & ~resample_mask(medium.head, slab).data] = HELD
        labels[part] = here
        # Where the scalp is water to the sound, it still absorbs as skin does.
        loss[part] = np.maximum(sampled[LOSS], skin_loss * (here == SKIN)) * (here < COUPLING)

    parallel_map(fill, spans(grid.shape[0], 16))
    return labels, loss


def _fill_outer_skin(squared: np.ndarray, skin: np.ndarray, reach_cells: float) -> None:
    """Skin outside the solve takes the highest pressure in the solved skin near it, to err on the hot side."""
    nearby = ndimage.maximum_filter(squared * skin, 2 * math.ceil(reach_cells) + 1)
    np.copyto(squared, nearby, where=skin & (squared == 0))


def _peak_in_skin(amplitude: np.ndarray, labels: np.ndarray) -> float:
    """Pressure is continuous, so the skin also has what lies halfway to a node of bone."""
    skin, bone = labels == SKIN, labels == BONE
    peak_pa = float((amplitude * skin).max())
    for axis in range(3):
        own, is_skin, is_bone = (np.moveaxis(each, axis, 0) for each in (amplitude, skin, bone))
        faces = is_skin[1:] & is_bone[:-1] | is_bone[1:] & is_skin[:-1]
        peak_pa = max(peak_pa, float((own[1:][faces] + own[:-1][faces]).max(initial=0)) / 2)
    return peak_pa


def deposition(
    medium: ScanMedium, field: Simulation, frequency_hz: float, absorbed_share: float = 1.0, progress: Progress = SILENT
) -> Deposition:
    onward = field.far_face_pa and onward_field(medium, field.far_face_pa, frequency_hz, progress)
    per_loss = np.float32(1e6 / (4 * np.pi * frequency_hz * WATER.density_kg_m3))
    heats, peaks_pa = [], dict.fromkeys(medium.tissues, 0.0)
    for amplitude in filter(None, (field.amplitude_pa, onward)):
        labels, heat = tissues_on(medium, amplitude.grid, frequency_hz)
        squared = np.square(amplitude.data)
        if amplitude is field.amplitude_pa and medium.unsolved_skin_mm > _NEGLIGIBLE_SKIN_MM:
            _fill_outer_skin(squared, labels == SKIN, medium.unsolved_skin_mm / amplitude.grid.spacing_mm[0])
        heat *= per_loss * squared
        if absorbed_share < 1:
            heat[labels == BONE] *= absorbed_share
        heats.append(amplitude.with_data(heat))
        peaks_pa["skin"] = max(peaks_pa["skin"], _peak_in_skin(amplitude.data, labels))
        for tissue in set(medium.tissues) - {"skin", "brain"}:
            highest_pa = float((amplitude.data * (labels == TISSUES.index(tissue))).max())
            peaks_pa[tissue] = max(peaks_pa[tissue], highest_pa)
    if "brain" in peaks_pa:
        peaks_pa["brain"] = field.focus.peak
    return Deposition(heats, peaks_pa)
