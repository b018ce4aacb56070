"""One pose in one medium, and its quick domain: a box along the device's axes, around the beam's path."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from synct_gui.acoustics.domain import AROUND_BODY_MM, Domain, points_filling, wall_distances_mm
from synct_gui.acoustics.media.medium import Medium
from synct_gui.acoustics.settings import SolveSettings
from synct_gui.core import transforms
from synct_gui.options.choices import Extent
from synct_gui.options.groups import Hardware
from synct_gui.transducers.pose import Placement

PAST_FOCUS_MM, _PAST_FOCUS_IN_BODY_MM = 35.0, 20.0
_BESIDE_BEAM_WAVELENGTHS = 4.0
_BESIDE_FLAT_BEAM_WAVELENGTHS = 10.0  # its peak is so flat that the box's edges would move it


@dataclass(frozen=True, eq=False)
class Problem:
    medium: Medium
    placement: Placement
    settings: SolveSettings
    hardware: Hardware = Hardware()

    @property
    def frequency_hz(self) -> float:
        return self.placement.transducer.frequency_hz

    @property
    def wavenumber_per_mm(self) -> complex:
        return self.medium.background.wavenumber_per_mm(self.frequency_hz)

    @property
    def wavelength_mm(self) -> float:
        return self.medium.background.wavelength_mm(self.frequency_hz)

    @cached_property
    def world_from_beam(self) -> np.ndarray:
        """The device's axes, with the origin on the aim."""
        return transforms.affine(self.placement.pose.rotation, self.placement.pose.aim_mm)

    def in_beam_frame(self, points_mm: np.ndarray) -> np.ndarray:
        return transforms.apply(np.linalg.inv(self.world_from_beam), points_mm)

    @cached_property
    def rims_mm(self) -> np.ndarray:
        """Points around the edge of every element, in the beam's frame."""
        return self.in_beam_frame(self.placement.elements.rims().reshape(-1, 3))

    @cached_property
    def focal_size_mm(self) -> np.ndarray:
        """Roughly the focus's width and length in water, along the beam's axes."""
        f_number = np.linalg.norm(self.rims_mm, axis=1).mean() / np.ptp(self.rims_mm[:, :2], axis=0).max()
        return self.wavelength_mm * np.array([1.4 * f_number, 1.4 * f_number, 7 * f_number**2])

    @cached_property
    def body_mm(self) -> np.ndarray:
        """Points that fill the body about 3 mm apart, in the beam's frame."""
        return self.in_beam_frame(points_filling(self.medium.body))

    @cached_property
    def far_wall_mm(self) -> np.ndarray:
        """How far each ray goes past the aim before it meets bone; empty unless most of them do."""
        rays = self.placement.rays
        every = slice(None, None, max(1, len(rays) // 200))
        onward = transforms.unit(rays.end_mm - rays.origin_mm)[every]
        distance, walled = wall_distances_mm(self.medium, self.placement.pose.aim_mm, onward)
        return distance[walled] if walled.mean() > 0.5 else distance[:0]

    @property
    def takes_whole_head(self) -> bool:
        """Also where the far wall is a mirror that would focus the echo on the aim, as in a spherical phantom."""
        mirror = self.far_wall_mm.size > 0 and self.far_wall_mm.std() < self.wavelength_mm / 2
        return self.settings.extent is Extent.HEAD or bool(mirror)

    @property
    def echo_periods(self) -> float:
        """The round trip to the far wall, where that is in the box: a field can stand still between two echoes."""
        if not self.far_wall_mm.size:
            return 0.0
        distance = float(np.median(self.far_wall_mm))
        return 2 * distance / self.wavelength_mm if self.takes_whole_head or distance < -self.bounds_mm[0, 2] else 0.0

    @cached_property
    def bounds_mm(self) -> np.ndarray:
        """The low and high corner, in the beam's frame, of where the field is wanted."""
        low, high = np.full(3, -np.inf), np.full(3, np.inf)
        if not self.takes_whole_head:
            focus = self.in_beam_frame(self.placement.pose.geometric_focus_mm)
            deepest = min(0.0, self.in_beam_frame(self.placement.focus_mm)[2])
            low[2] = deepest - self._past_focus_mm
            across = np.vstack(
                [self._cone_at_skin_mm() if self.medium.fills_beam else self.rims_mm, focus, np.zeros(3)]
            )[:, :2]
            spreading = 1.5 * self.wavelength_mm * (self.rims_mm[:, 2].max() - low[2]) / np.ptp(self.rims_mm[:, 0])
            beside = _BESIDE_FLAT_BEAM_WAVELENGTHS if self.placement.transducer.is_flat else _BESIDE_BEAM_WAVELENGTHS
            margin = beside * self.wavelength_mm + spreading
            low[:2], high[:2] = across.min(axis=0) - margin, across.max(axis=0) + margin
        crossed = np.vstack([self.body_mm[((self.body_mm > low) & (self.body_mm < high)).all(axis=1)], np.zeros(3)])
        return np.array(
            [
                np.maximum(low, crossed.min(axis=0) - AROUND_BODY_MM),
                np.minimum(high, crossed.max(axis=0) + AROUND_BODY_MM),
            ]
        )

    @property
    def _past_focus_mm(self) -> float:
        return max(_PAST_FOCUS_IN_BODY_MM if self.medium.fills_beam else PAST_FOCUS_MM, self.focal_size_mm[2])

    def _cone_at_skin_mm(self) -> np.ndarray:
        """The rims, drawn in along the beam to where it enters the body or leaves the box, whichever is wider."""
        focus = self.in_beam_frame(self.placement.pose.geometric_focus_mm)
        rims, body = self.rims_mm - focus, self.body_mm - focus
        in_beam = transforms.unit(body)[:, 2] >= transforms.unit(rims)[:, 2].min()
        reach_mm = max(body[in_beam, 2].max(initial=0) + AROUND_BODY_MM, self._past_focus_mm + focus[2])
        narrowing = 1.0 if self.placement.transducer.is_flat else np.minimum(1, reach_mm / rims[:, 2:].clip(min=1))
        return narrowing * rims + focus

    @property
    def depth_mm(self) -> float:
        """The longest path within the body to the aim."""
        low, high = self.bounds_mm
        body = self.body_mm[((self.body_mm > low) & (self.body_mm < high)).all(axis=1)]
        distance = np.linalg.norm(body, axis=1)
        in_beam = body[:, 2] >= transforms.unit(self.rims_mm)[:, 2].min() * distance
        return float(distance[in_beam].max(initial=0.0))

    @cached_property
    def domain(self) -> Domain:
        return Domain(self.medium, self.frequency_hz, self.settings, self.world_from_beam, self.bounds_mm)

    def focal_points_mm(self) -> np.ndarray:
        """Points to watch for settling: twice the focus's size, around the aim and the focus in water."""
        half = np.maximum(self.focal_size_mm, 3 * self.wavelength_mm)
        offsets = np.stack(np.meshgrid(*(np.linspace(-h, h, 25) for h in half)), axis=-1).reshape(-1, 3)
        pose = self.placement.pose
        centres = [pose.aim_mm] if pose.is_steered else [pose.aim_mm, self.placement.focus_mm]
        points = (self.in_beam_frame(np.array(centres))[:, None] + offsets).reshape(-1, 3)
        return transforms.apply(self.world_from_beam, np.clip(points, *self.bounds_mm))
