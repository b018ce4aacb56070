"""Exact fields on the axis of one bowl or piston whose apex is at z = `apex_mm`, for unit surface pressure.

They share no code with the solvers. Depths are measured down from z = 0, as those of `Layers` are.
"""

from itertools import pairwise

import numpy as np
from scipy import special

from synct_gui.acoustics.media.layered_medium import Layers


def oneil_on_axis(k: complex, radius_mm: float, curvature_mm: float, distance_mm: np.ndarray) -> np.ndarray:
    """O'Neil's formula, at distances from the apex. A very large radius of curvature gives the piston's."""
    sag = radius_mm**2 / (curvature_mm + np.sqrt(curvature_mm**2 - radius_mm**2))
    to_rim = np.hypot(distance_mm - sag, radius_mm)
    # Written so that the focus, where the usual form is 0 / 0, needs no special case.
    half_phase = k * (to_rim - distance_mm) / 2
    middle = (to_rim + distance_mm) / 2
    return 1j * k * curvature_mm * sag / middle * np.sinc(half_phase / np.pi) * np.exp(-1j * k * middle)


def _source_rings(radius_mm: float, curvature_mm: float, apex_mm: float, count: int = 400) -> tuple[np.ndarray, ...]:
    """The radius, height and area of thin rings that make up the source."""
    nodes, weights = special.roots_legendre(count)
    radius = radius_mm * (nodes + 1) / 2
    slope = np.sqrt(1 - (radius / curvature_mm) ** 2)
    return radius, apex_mm - radius**2 / (curvature_mm * (1 + slope)), np.pi * radius * radius_mm * weights / slope


def plates_on_axis(
    layers: Layers, frequency_hz: float, radius_mm: float, curvature_mm: float, apex_mm: float, depth_mm: np.ndarray
) -> np.ndarray:
    """Below the first boundary, echoes included: the source's angular spectrum times the fluid transfer matrix."""
    k = np.array([material.wavenumber_per_mm(frequency_hz) for material in layers.materials])
    density = np.array([material.density_kg_m3 for material in layers.materials])
    nodes, weights = special.roots_legendre(1500)
    angle, weights = (nodes + 1) * np.pi / 4, weights * np.pi / 4
    across = k[0].real * np.sin(angle)
    along = -1j * np.sqrt(across**2 - k[:, None] ** 2 + 1e-30j)
    radius, height, area = _source_rings(radius_mm, curvature_mm, apex_mm)
    rings = special.j0(np.outer(across, radius)) * np.exp(-1j * np.outer(along[0], height + layers.boundaries_mm[0]))
    spectrum = k[0].real ** 2 * np.sin(angle) * weights * (rings @ area) / (2 * np.pi)

    pressure, flow = np.ones_like(along[0]), -1j * along[-1] / density[-1]
    waves = np.exp(-1j * np.outer(np.maximum(0, depth_mm - layers.boundaries_mm[-1]), along[-1]))
    for kz, rho, (top_mm, bottom_mm) in reversed(
        list(zip(along[1:-1], density[1:-1], pairwise(layers.boundaries_mm), strict=True))
    ):
        phase = np.outer(bottom_mm - depth_mm[within := (top_mm <= depth_mm) & (depth_mm < bottom_mm)], kz)
        waves[within] = pressure * np.cos(phase) - flow * rho * np.sin(phase) / kz
        cosine, sine = np.cos(kz * (bottom_mm - top_mm)), np.sin(kz * (bottom_mm - top_mm))
        pressure, flow = pressure * cosine - flow * rho * sine / kz, pressure * kz * sine / rho + flow * cosine
    transmission = 2 / (pressure + 1j * flow * density[0] / along[0])
    return waves @ (spectrum * transmission)


def shell_transmission(layers: Layers, frequency_hz: float, orders: np.ndarray, closed: bool) -> np.ndarray:
    """The factor by which concentric layers multiply each spherical harmonic on its way in.

    A `closed` shell sends echoes back from its far side; otherwise the wave passes the centre and never returns.
    """
    assert layers.radius_mm is not None

    def basis(material_index: int, radius_mm: float) -> np.ndarray:
        """Pressure and (1/ρ) dp/dr of the two spherical Bessel solutions, of shape (orders, 2, 2)."""
        material = layers.materials[material_index]
        k = material.wavenumber_per_mm(frequency_hz)
        rows = [
            [
                bessel(orders, k * radius_mm, slope) * (k / material.density_kg_m3) ** slope
                for bessel in (special.spherical_jn, special.spherical_yn)
            ]
            for slope in (False, True)
        ]
        return np.moveaxis(np.array(rows), 2, 0)

    inward = np.array([[1], [0 if closed else 1j]])
    amplitudes = np.broadcast_to(inward, (len(orders), 2, 1))
    for index, depth in reversed(list(enumerate(layers.boundaries_mm))):
        radius = layers.radius_mm - depth
        amplitudes = np.linalg.solve(basis(index, radius), basis(index + 1, radius) @ amplitudes)
    return (1 if closed else 2) / (amplitudes[:, 0, 0] - 1j * amplitudes[:, 1, 0])


def shells_on_axis(
    layers: Layers, frequency_hz: float, radius_mm: float, curvature_mm: float, apex_mm: float, depth_mm: np.ndarray
) -> np.ndarray:
    """Within concentric layers that have no far side, as in the ITRUSST benchmarks."""
    assert layers.radius_mm is not None
    outer_k, inner_k = (layers.materials[side].wavenumber_per_mm(frequency_hz) for side in (0, -1))
    orders = np.arange(int(inner_k.real * (layers.radius_mm - layers.boundaries_mm[-1])) + 10)
    n = orders[:, None]
    radius, height, area = _source_rings(radius_mm, curvature_mm, apex_mm + layers.radius_mm)
    distance = np.hypot(radius, height)
    outgoing = special.spherical_jn(n, outer_k * distance) - 1j * special.spherical_yn(n, outer_k * distance)
    incident = (
        outer_k**2 / (2 * np.pi) * (2 * orders + 1) * ((outgoing * special.eval_legendre(n, height / distance)) @ area)
    )
    above_centre = layers.radius_mm - depth_mm
    standing = special.spherical_jn(n, inner_k * np.abs(above_centre)) * np.where(above_centre < 0, -1, 1) ** n
    return (incident * shell_transmission(layers, frequency_hz, orders, closed=False)) @ standing
