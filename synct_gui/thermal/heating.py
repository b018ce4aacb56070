"""Heat a head with one sonication, or with several in turn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from synct_gui.acoustics.media.scan_medium import ScanMedium
from synct_gui.core import morphology, transforms
from synct_gui.core.errors import InputError
from synct_gui.core.memory import available_memory
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import NEAREST, resample, resample_mask
from synct_gui.core.volume import Grid, Volume, bounding_box
from synct_gui.thermal.bioheat import BYTES_PER_CELL, Bioheat, Conductor
from synct_gui.thermal.deposition import COUPLING, HELD, Deposition, tissues_on
from synct_gui.thermal.protocol import Protocol
from synct_gui.tissue.thermal import TISSUES, thermal_properties

_COARSEST_CELL_MM = 1.05
_LONG_SONICATION_S = 30.0
_BEYOND_HEAT_MM, _NEGLIGIBLE_SHARE = 14.0, 1e-3
_STILL_WATER_MM = 6.0
_RESTING_CELL_MM, _COOLED_FOR_S = 1.5, 1200.0
_EDGE_STEP_MM, _EDGE_REACH_MM = 0.35, 6.0
_ANY_FREQUENCY_HZ = 5e5


@dataclass(frozen=True, eq=False)
class Heating:
    """The maps are zero outside the tissue. The dictionaries hold each tissue's highest value."""

    rise_c: Volume
    """The highest that each place reaches."""
    dose_cem43: Volume
    times_s: np.ndarray
    curves_c: dict[str, np.ndarray]
    """The rise at each tissue's hottest place of the moment, and at the target."""
    temperature_rise_c: dict[str, float]
    peak_temperature_c: dict[str, float]
    cem43: dict[str, float]
    hottest_mm: dict[str, transforms.Point]

    def summary(self) -> dict[str, object]:
        names = ("temperature_rise_c", "peak_temperature_c", "cem43", "hottest_mm")
        at_target = float(self.curves_c["target"].max())
        return {name: getattr(self, name) for name in names} | {"target_temperature_rise_c": at_target}


def worst_of(heatings: Sequence[Heating]) -> Heating:
    """Place by place, moment by moment and tissue by tissue. They share a grid and a protocol."""
    first = heatings[0]

    def highest(name: str) -> dict[str, float]:
        return {tissue: max(getattr(each, name)[tissue] for each in heatings) for tissue in first.cem43}

    def hottest(tissue: str) -> transforms.Point:
        return max(heatings, key=lambda each: each.temperature_rise_c[tissue]).hottest_mm[tissue]

    return Heating(
        first.rise_c.with_data(np.maximum.reduce([each.rise_c.data for each in heatings])),
        first.dose_cem43.with_data(np.maximum.reduce([each.dose_cem43.data for each in heatings])),
        first.times_s,
        {name: np.maximum.reduce([each.curves_c[name] for each in heatings]) for name in first.curves_c},
        highest("temperature_rise_c"),
        highest("peak_temperature_c"),
        highest("cem43"),
        {tissue: hottest(tissue) for tissue in first.cem43},
    )


def conductors(protocol: Protocol) -> list[Conductor]:
    """In the order of the labels."""
    known = thermal_properties()
    return [
        *(
            Conductor(
                tissue.density_kg_m3 * tissue.specific_heat_j_kg_k,
                tissue.conductivity_w_m_k,
                known.perfusion_w_m3_k(tissue) * protocol.perfusion,
            )
            for tissue in (getattr(known, name) for name in (*TISSUES, "water"))
        ),
        Conductor(math.inf, known.water.conductivity_w_m_k),
        Conductor(math.inf, 0.0),
    ]


def _around(head: Volume) -> Volume:
    """The head, and the still water on it."""
    wide = resample_mask(head, head.grid.respaced(2.0).padded(math.ceil(_STILL_WATER_MM / 2) + 1))
    return wide.with_data(morphology.dilated(wide.data, 2.0, _STILL_WATER_MM))


def heat_grid(head: Volume, depositions: Sequence[Deposition], protocols: Sequence[Protocol]) -> Grid:
    """Along the first field's axes, around all that is heated, with room for the heat to spread.

    In a long sonication it spreads over several millimetres, so then cells of up to twice the size are enough.
    """
    own = depositions[0].heat_w_m3[0].grid
    finest_mm = min(each.heat_w_m3[0].grid.spacing_mm[0] for each in depositions)
    is_slow = all(each.duration_s >= _LONG_SONICATION_S and each.has_fast_pulses for each in protocols)
    cell_mm = min(_COARSEST_CELL_MM, finest_mm * (2 if is_slow else 1))
    lattice = Grid((1, 1, 1), own.world_from_voxel @ transforms.affine(cell_mm / own.spacing_mm[0]))
    corners_mm = [own.to_world(np.array(own.shape) // 2)[None]]
    for each in depositions:
        least = _NEGLIGIBLE_SHARE * max(heat.data.max() for heat in each.heat_w_m3)
        for heat in each.heat_w_m3:
            if (heated := heat.data > least).any():
                corners_mm.append(heat.grid.cropped(bounding_box(heated)).corners_mm)
    voxels, margin = lattice.to_voxel(np.vstack(corners_mm)), _BEYOND_HEAT_MM / cell_mm
    low, high = np.floor(voxels.min(axis=0) - margin).astype(int), np.ceil(voxels.max(axis=0) + margin).astype(int)
    grid = lattice.cropped(tuple(map(slice, low, high)))
    grid = grid.cropped(bounding_box(resample_mask(_around(head), grid).data, 1))
    if (needed := grid.size * BYTES_PER_CELL) > available_memory():
        raise InputError(f"The heating needs about {needed / 1e9:.1f} GB of memory. Choose a coarser grid.")
    return grid


def heat_on(grid: Grid, deposition: Deposition) -> np.ndarray:
    """Averaged over each cell, so that no power is lost between the nodes."""
    total = np.zeros(grid.shape, np.float32)
    for heat in deposition.heat_w_m3:
        data = heat.data
        if (beside := ((grid.spacing_mm[0] / heat.grid.spacing_mm[0]) ** 2 - 1) / 12) > 0.01:
            for axis in range(3):
                data = ndimage.correlate1d(data, [beside, 1 - 2 * beside, beside], axis, mode="nearest")
        total += resample(heat.with_data(data), grid).data
    return total


def labels_on(grid: Grid, medium: ScanMedium, protocol: Protocol) -> Volume:
    labels, _ = tissues_on(medium, grid, _ANY_FREQUENCY_HZ)
    if protocol.water_c is None:
        labels[(labels == HELD) & resample_mask(_around(medium.head), grid).data] = COUPLING
    return Volume(labels, grid.world_from_voxel)


def _resting_c(labels: Volume, protocol: Protocol, progress: Progress) -> np.ndarray | float:
    """The equation is linear, so the water's cooling is found apart from the sound's heating, on a coarser grid."""
    if protocol.water_c is None or protocol.water_c == protocol.baseline_c:
        return protocol.baseline_c
    coarse = resample(labels, labels.grid.respaced(_RESTING_CELL_MM), NEAREST, HELD)
    kinds = np.pad(coarse.data.astype(np.uint8), 1, "edge")
    start_c = (protocol.water_c - protocol.baseline_c) * (kinds == HELD)
    cooled = Bioheat(kinds, conductors(protocol), _RESTING_CELL_MM).settled(start_c, _COOLED_FOR_S, progress)
    return resample(coarse.with_data(cooled[1:-1, 1:-1, 1:-1]), labels.grid).data + np.float32(protocol.baseline_c)


def _highest_within(medium: ScanMedium, labels: Volume, label: int, values: np.ndarray) -> tuple[float, np.ndarray]:
    """And its place. Beside hot bone a tissue is hottest at its very edge, which is sought between the nodes."""
    grid = labels.grid
    node = np.unravel_index(np.where(labels.data == label, values, -np.inf).argmax(), grid.shape)
    if labels.data[node] != label:
        return 0.0, grid.to_world(node)
    parts = math.ceil(grid.spacing_mm[0] / _EDGE_STEP_MM)
    reach = math.ceil(_EDGE_REACH_MM / grid.spacing_mm[0])
    around = grid.cropped(grid.box_around(grid.to_world(node), reach))
    fine = Grid(
        tuple(parts * (n - 1) + 1 for n in around.shape), around.world_from_voxel @ transforms.affine(1 / parts)
    )
    between = resample(labels.with_data(values), fine).data
    between[tissues_on(medium, fine, _ANY_FREQUENCY_HZ)[0] != label] = -np.inf
    if between.max() <= values[node]:
        return float(values[node]), grid.to_world(node)
    return float(between.max()), fine.to_world(np.unravel_index(between.argmax(), fine.shape))


def heat_head(
    medium: ScanMedium,
    labels: Volume,
    sonications: Sequence[tuple[np.ndarray, Protocol]],
    target_mm: np.ndarray,
    progress: Progress = SILENT,
) -> Heating:
    """Each sonication is its heat on the labels' grid, and its protocol. The first says how the head is kept."""
    grid, kept = labels.grid, sonications[0][1]
    resting_c = _resting_c(labels, kept, progress.part(0, 0.05, "cooling the scalp"))
    target = tuple(np.rint(grid.to_voxel(target_mm)).astype(int).clip(0, np.subtract(grid.shape, 1)).tolist())
    course = Bioheat(labels.data, conductors(kept), grid.spacing_mm[0]).run_in_turn(
        [(heat, protocol.phases()) for heat, protocol in sonications],
        resting_c,
        len(TISSUES),
        target,
        progress.part(0.05, 0.97),
    )
    rise, dose = course.peak_rise_c, course.cem43
    temperature = rise + np.float32(resting_c)
    log_dose = np.log(dose + np.float32(1e-20))
    rises, peaks, doses, places, curves = {}, {}, {}, {}, {}
    for tissue in medium.tissues:
        curve = course.highest_rise_c[:, label := TISSUES.index(tissue)]
        rises[tissue], place_mm = _highest_within(medium, labels, label, rise)
        places[tissue], peaks[tissue] = (
            transforms.as_point(place_mm),
            _highest_within(medium, labels, label, temperature)[0],
        )
        doses[tissue] = math.exp(_highest_within(medium, labels, label, log_dose)[0]) if peaks[tissue] else 0.0
        curves[tissue] = curve * (rises[tissue] / max(1e-30, float(curve.max())))  # from the nodes to the edge
    for values in (rise, dose):
        values *= labels.data < COUPLING
    curves["target"] = course.probe_rise_c
    return Heating(labels.with_data(rise), labels.with_data(dose), course.times_s, curves, rises, peaks, doses, places)
