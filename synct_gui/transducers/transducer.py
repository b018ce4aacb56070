"""A transducer as its data file describes it. In the device's frame the focus is the origin and the apex is on +z."""

from __future__ import annotations

import datetime
from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from synct_gui.core import transforms
from synct_gui.core.files import Record
from synct_gui.core.transforms import Point
from synct_gui.options.settings import Settings
from synct_gui.transducers.elements import FLAT_RADIUS_MM, GOLDEN_ANGLE_RAD, Elements, Rays

MAX_ELEMENTS = 8192
_RAYS_PER_RING_DEVICE = 300
_FACE_POINTS = 150


class Spiral(Record):
    """Equal elements on a golden-angle spiral over a spherical cap."""

    kind: Literal["spiral"] = "spiral"
    count: int = Field(ge=1, le=MAX_ELEMENTS)
    element_diameter_mm: PositiveFloat
    half_angle_deg: float = Field(default=90.0, gt=0, le=120)
    like_kranion: bool = False
    """Kranion's elements sit on the outer edge of their equal-area band, not its middle, and wind the other way."""

    def directions(self) -> np.ndarray:
        rank = np.arange(self.count) + (1.0 if self.like_kranion else 0.5)
        height = 1 - rank / self.count * (1 - np.cos(np.radians(self.half_angle_deg)))
        across, azimuth = (
            np.sqrt(1 - height**2),
            np.pi - rank * GOLDEN_ANGLE_RAD if self.like_kranion else rank * GOLDEN_ANGLE_RAD,
        )
        return np.stack([across * np.cos(azimuth), across * np.sin(azimuth), height], axis=1)


def all_around(count: int) -> np.ndarray:
    """Unit vectors spread evenly over the sphere."""
    rank = np.arange(count) + 0.5
    height, azimuth = 1 - 2 * rank / count, rank * GOLDEN_ANGLE_RAD
    return np.stack(
        [np.sqrt(1 - height**2) * np.cos(azimuth), np.sqrt(1 - height**2) * np.sin(azimuth), height], axis=1
    )


class Positions(Record):
    """Equal elements at the listed centres. Without `axes`, each faces the focus."""

    kind: Literal["positions"] = "positions"
    centres_mm: tuple[Point, ...] = Field(min_length=1, max_length=MAX_ELEMENTS)
    element_diameter_mm: PositiveFloat
    axes: tuple[Point, ...] | None = None
    """The way that each one radiates. Such elements are flat discs, and are always phased to focus."""

    @model_validator(mode="after")
    def _an_axis_each(self) -> Self:
        if self.axes is not None and len(self.axes) != len(self.centres_mm):
            raise ValueError("each element needs one axis")
        if self.axes and (np.sum(np.multiply(self.axes, self.centres_mm), axis=1) >= 0).any():
            raise ValueError("each element's axis must lead towards the focus's side")
        return self


class Rings(Record):
    """A bowl, a piston or an annular array."""

    kind: Literal["rings"] = "rings"
    diameters_mm: tuple[tuple[float, float], ...] = Field(min_length=1, max_length=64)
    """Inner and outer, from the centre outwards."""
    flat: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        edges = np.ravel(self.diameters_mm)
        if edges[0] < 0 or (np.diff(edges) < 0).any() or (np.diff(self.diameters_mm) <= 0).any():
            raise ValueError("the rings' diameters must grow from the centre outwards, without overlap")
        return self


class Housing(Record):
    """A cylinder that reaches back from the exit plane."""

    diameter_mm: float = Field(gt=0, le=500)
    height_mm: float = Field(gt=0, le=500)


class Steering(Record):
    """How far an array's focus can be moved from the geometric one."""

    across_mm: NonNegativeFloat
    nearer_mm: NonNegativeFloat
    deeper_mm: NonNegativeFloat


class Calibration(Record):
    """One ring array as it was measured in a tank. The tables have a row for each depth that it can be set to."""

    serial: str = Field(max_length=60)
    date: datetime.date
    measured_depths_mm: tuple[PositiveFloat, ...] = Field(min_length=1)
    isppa_w_cm2: PositiveFloat
    """The median of the profiles' peaks."""
    depths_mm: tuple[PositiveFloat, ...] = Field(min_length=2)
    phases_deg: tuple[tuple[float, ...], ...]
    peak_pressure_pa: tuple[PositiveFloat, ...]
    """In the tank, at the console's level during the measurement."""

    @model_validator(mode="after")
    def _a_row_each(self) -> Self:
        if {len(self.phases_deg), len(self.peak_pressure_pa)} != {len(self.depths_mm)}:
            raise ValueError("each depth needs its phases and its pressure")
        if (np.diff(self.depths_mm) <= 0).any():
            raise ValueError("the depths must rise")
        return self


class Transducer(Settings):
    name: str = Field(min_length=1, max_length=80)
    source: str = ""
    frequency_khz: float
    focal_length_mm: float = Field(ge=5, le=500)
    """From the apex to the geometric focus; for a flat device, to the point that is put on the target."""
    layout: Annotated[Spiral | Positions | Rings, Field(discriminator="kind")]
    unused_elements: tuple[int, ...] = ()
    """Channels that are always off."""
    focus_from_exit_mm: float | None = Field(default=None, gt=-500, le=500)
    """From the exit plane to the geometric focus. By default that plane is the rim's."""
    depth_range_mm: tuple[PositiveFloat, PositiveFloat] | None = None
    """To which a ring array can be set. By default, all that its rings can reach."""
    frequency_range_khz: tuple[PositiveFloat, PositiveFloat] | None = None
    """By default, any."""
    steering: Steering | None = None
    """Of an array. By default it has no limit of its own."""
    housing: Housing | None = None
    pad_mm: float = 0.0
    """Of the coupling between the exit plane and the scalp. To the sound it is water."""
    calibration: Calibration | None = None

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        if isinstance(self.layout, Positions):
            distance = np.linalg.norm(self.layout.centres_mm, axis=1)
            in_use = ~np.isin(np.arange(len(distance)), self.unused_elements)
            spread = np.abs(distance[in_use] / self.focal_length_mm - 1).max(initial=0)
            if distance.min() < 1 or distance.max() > 2000 or (spread > 0.5 and not self.has_own_axes):
                raise ValueError("element centres are in mm from the focus, and must lie near the focal length")
        widest = self.layout.diameters_mm[-1][1] if isinstance(self.layout, Rings) else self.layout.element_diameter_mm
        if widest > (500 if self.is_flat else 2 * self.focal_length_mm):
            raise ValueError(f"an element {widest:g} mm across is too wide for this device")
        if self.calibration:
            rings = len(self.layout.diameters_mm) if isinstance(self.layout, Rings) else 0
            if any(len(row) != rings for row in self.calibration.phases_deg):
                raise ValueError("a calibration needs one phase for each ring")
        return self

    @property
    def has_own_axes(self) -> bool:
        return isinstance(self.layout, Positions) and self.layout.axes is not None

    @property
    def is_dome(self) -> bool:
        """An array in a water bath: it is tilted about the target, where other devices are moved over the scalp."""
        return self.is_array and not self.housing and not self.has_own_axes

    @property
    def rests_on_scalp(self) -> bool:
        """By default. A generic bowl starts with its focus on the target instead."""
        return bool(self.housing) or self.steers_depth or self.has_own_axes

    @property
    def outline(self) -> Housing:
        """Its housing; or, where that is not known, the least that would hold its elements."""
        height_mm = max(1.0, self.surface_points_mm[:, 2].max() - self.exit_plane_mm)
        return self.housing or Housing(diameter_mm=self.aperture_mm, height_mm=height_mm)

    @property
    def face_points_mm(self) -> np.ndarray:
        """Over the side of the pad that meets the scalp, in the device's frame. The first is on the axis."""
        return _face_points(self)

    @property
    def frequency_hz(self) -> float:
        return self.frequency_khz * 1e3

    @property
    def is_flat(self) -> bool:
        return isinstance(self.layout, Rings) and self.layout.flat

    @property
    def is_array(self) -> bool:
        """Whether each ray stands for a whole element."""
        return not isinstance(self.layout, Rings)

    @property
    def steers_depth(self) -> bool:
        return isinstance(self.layout, Rings) and len(self.layout.diameters_mm) > 1

    @property
    def exit_plane_mm(self) -> float:
        """Its z in the device's frame."""
        given_mm = self.focus_from_exit_mm
        return float(self.surface_points_mm[:, 2].min()) if given_mm is None else given_mm

    @property
    def elements(self) -> Elements:
        return _geometry(self)[0]

    @property
    def rays(self) -> Rays:
        """One from the centre of each array element; a few hundred over the face of a bowl or of rings."""
        return _geometry(self)[1]

    @property
    def aperture_mm(self) -> float:
        return 2 * float(np.linalg.norm(self.surface_points_mm[:, :2], axis=1).max())

    @property
    def surface_points_mm(self) -> np.ndarray:
        return _surface_points(self)


@lru_cache(maxsize=16)
def _surface_points(transducer: Transducer) -> np.ndarray:
    elements = transducer.elements
    return np.vstack([elements.scatter(25.0)[0], *elements.rims(4 if transducer.is_array else 64)])


@lru_cache(maxsize=16)
def _face_points(transducer: Transducer) -> np.ndarray:
    rank = np.arange(_FACE_POINTS)
    inner = np.sqrt(rank / _FACE_POINTS) * np.exp(1j * rank * GOLDEN_ANGLE_RAD)
    disc = transducer.outline.diameter_mm / 2 * np.append(inner, np.exp(2j * np.pi * np.arange(36) / 36))
    return np.stack([disc.real, disc.imag, np.full(len(disc), transducer.exit_plane_mm - transducer.pad_mm)], axis=1)


@lru_cache(maxsize=16)
def _geometry(transducer: Transducer) -> tuple[Elements, Rays]:
    layout, length = transducer.layout, transducer.focal_length_mm
    if isinstance(layout, Rings):
        up = np.tile([0.0, 0.0, 1.0], (len(layout.diameters_mm), 1))
        elements = Elements(
            up * length, -up, np.array(layout.diameters_mm) / 2, FLAT_RADIUS_MM if layout.flat else length
        )
        origins, element = elements.scatter(elements.area_mm2.sum() / _RAYS_PER_RING_DEVICE)
        return elements, Rays(origins, origins * [layout.flat, layout.flat, 0], element)
    centres = layout.directions() * length if isinstance(layout, Spiral) else np.array(layout.centres_mm)
    radii = np.tile([0, layout.element_diameter_mm / 2], (len(centres), 1))
    if isinstance(layout, Positions) and layout.axes:
        elements = Elements(centres, transforms.unit(layout.axes), radii, FLAT_RADIUS_MM)
    else:
        elements = Elements(centres, -transforms.unit(centres), radii, length)
    return elements, Rays(centres, np.zeros_like(centres), np.arange(len(centres)))
