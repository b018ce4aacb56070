"""What a device can be made to do: its frequencies, depths and steering."""

import numpy as np

from synct_gui.acoustics.sources.ring_depths import depth_range_mm, drive_for_depth
from synct_gui.core.errors import InputError
from synct_gui.transducers.pose import Placement
from synct_gui.transducers.transducer import Transducer

_ON_AXIS_MM = 0.15


def reach_mm(device: Transducer) -> tuple[float, float]:
    """The nearest and the deepest that it can focus, from its exit plane."""
    if device.steers_depth:
        return depth_range_mm(device)
    if device.steering:
        return device.exit_plane_mm - device.steering.nearer_mm, device.exit_plane_mm + device.steering.deeper_mm
    return (0.0, np.inf) if device.is_array else (device.exit_plane_mm, device.exit_plane_mm)


def require_frequency(device: Transducer) -> None:
    low, high = device.frequency_range_khz or (0, np.inf)
    if not low <= device.frequency_khz <= high:
        span = f"only at {low:g}" if low == high else f"from {low:g} to {high:g}"
        raise InputError(f"{device.name} works {span} kHz, and not at {device.frequency_khz:g}.")


def require_possible(placement: Placement) -> None:
    device, pose = placement.transducer, placement.pose
    require_frequency(device)
    if pose.depth_mm is not None:
        drive_for_depth(device, pose.depth_mm)
    if not pose.is_steered:
        return
    if len(device.elements) == 1:
        raise InputError(f"{device.name} has one element, so it cannot steer. Move it, or its target.")
    across_mm = float(np.hypot(*pose.steer_in_device_mm[:2]))
    if device.steers_depth and across_mm > _ON_AXIS_MM:
        raise InputError(
            f"{device.name} is a ring array, which steers only along its axis, and this is {across_mm:.1f} mm to the "
            "side. Set its depth instead."
        )
    if device.steering and across_mm > device.steering.across_mm + _ON_AXIS_MM:
        raise InputError(f"{device.name} steers {device.steering.across_mm:g} mm to the side, and not {across_mm:.1f}.")
    low, high = reach_mm(device)
    if (device.steers_depth or device.steering) and not low - 1e-6 <= placement.focus_depth_mm <= high + 1e-6:
        raise InputError(
            f"{device.name} steers from {low:g} to {high:g} mm from its exit plane, and not to "
            f"{placement.focus_depth_mm:.1f}."
        )
