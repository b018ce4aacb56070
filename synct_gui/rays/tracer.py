"""Trace a transducer's rays through one CT."""

import numpy as np

from synct_gui.core import morphology, transforms
from synct_gui.core.parallel import parallel_map, spans
from synct_gui.core.volume import Volume
from synct_gui.rays import kernels
from synct_gui.rays.metrics import RayMetrics
from synct_gui.rays.settings import INCIDENCE_LIMIT_DEG, WATER_SPEED_M_S, RaySettings
from synct_gui.transducers.pose import Placement

_BLOCK_MM = 1.0


class RayTracer:
    """Made once for a skull, so that each pose costs only its rays."""

    def __init__(self, hu: Volume, settings: RaySettings = RaySettings()) -> None:
        self.settings = settings
        self._hu = hu.with_data(np.ascontiguousarray(hu.data, dtype=np.float32))
        self._clearance = _clearance(self._hu, settings.threshold_hu)

    def trace(self, placement: Placement) -> RayMetrics:
        pose, rays, settings = placement.pose, placement.transducer.rays, self.settings
        skull = (
            self._hu.data,
            self._hu.grid.voxel_from_world @ pose.world_from_device,
            self._clearance.data,
            self._clearance.grid.voxel_from_world @ pose.world_from_device,
            settings.threshold_hu,
        )
        found = np.full((len(rays), kernels.COLUMNS), np.nan)
        speed_ratio = settings.cortical_speed_m_s / WATER_SPEED_M_S
        parallel_map(
            lambda part: kernels.trace(skull, rays.origin_mm[part], rays.end_mm[part], speed_ratio, found[part]),
            spans(len(rays), 128),
        )
        outer, inner, leaving = np.split(found[:, kernels.OUTER :], 3, axis=1)
        leaving = leaving @ pose.rotation.T
        switched_on = placement.switched_on[rays.element]
        active_kranion = switched_on & np.isfinite(found[:, kernels.MISS]) & (found[:, kernels.SINUS] != 1)
        delay_ms = found[:, kernels.REFRACTED_PATH] * (1 / settings.average_speed_m_s - 1 / WATER_SPEED_M_S)
        delay_ms += leaving @ pose.steer_mm / WATER_SPEED_M_S
        phase = np.angle(np.exp(2j * np.pi * placement.transducer.frequency_khz * np.nan_to_num(delay_ms)))
        return RayMetrics(
            rule=settings.active_rule,
            incidence_deg=found[:, kernels.INCIDENCE],
            thickness_mm=found[:, kernels.THICKNESS],
            normal_thickness_mm=found[:, kernels.NORMAL_THICKNESS],
            refracted_path_mm=found[:, kernels.REFRACTED_PATH],
            sdr=found[:, kernels.SDR],
            sdr_centre=found[:, kernels.SDR_CENTRE],
            miss_distance_mm=found[:, kernels.MISS],
            kranion_phase_rad=np.where(active_kranion, phase, 0.0),
            crosses_air=(found[:, kernels.AIR] == 1) | (found[:, kernels.SINUS] == 1),
            active_20_degrees=switched_on & (found[:, kernels.INCIDENCE] < INCIDENCE_LIMIT_DEG),
            active_kranion=active_kranion,
            outer_mm=transforms.apply(pose.world_from_device, outer),
            inner_mm=transforms.apply(pose.world_from_device, inner),
            exit_direction=leaving,
        )


def _clearance(hu: Volume, threshold_hu: float) -> Volume:
    """For each block of voxels, a distance within which no point of the block has an interpolated HU of bone."""
    block = np.maximum(1, np.rint(_BLOCK_MM / hu.grid.spacing_mm)).astype(int)
    size_mm = block * hu.grid.spacing_mm
    pad = np.ceil(kernels.CLEARANCE_LIMIT_MM / size_mm).astype(int)
    bone = np.zeros(-(-np.array(hu.data.shape) // block) + 2 * pad, bool)
    bone[tuple((np.argwhere(hu.data >= threshold_hu) // block + pad).T)] = True
    # Shear brings voxels closer than their spacing says.
    shrink = np.linalg.svd(hu.world_from_voxel[:3, :3] / hu.grid.spacing_mm, compute_uv=False).min()
    slack_mm = np.linalg.norm(size_mm + hu.grid.spacing_mm / 2)
    distance = morphology.distance_to(bone, size_mm, kernels.CLEARANCE_LIMIT_MM)
    free_mm = np.maximum(0, (distance - np.float32(slack_mm)) * np.float32(shrink)).astype(np.uint8)
    return Volume(free_mm, hu.world_from_voxel @ transforms.affine(block, (block - 1) / 2 - pad * block))
