"""Which rays reach a target in the body with no bone or gas in their way. Kranion's metrics need a skull."""

from dataclasses import dataclass, fields

import numpy as np

from synct_gui.core import transforms
from synct_gui.core.hounsfield import AIR_BELOW_HU, CANCELLOUS_HU
from synct_gui.core.sampling import mask_at, values_at
from synct_gui.core.volume import Volume
from synct_gui.rays.metrics import RayMetrics
from synct_gui.rays.settings import RaySettings
from synct_gui.transducers.pose import Placement

TREATED_RADIUS_MM = 20.0
"""What lies this near the target is being treated, and so in no ray's way."""
MOST_UNSEEN_SHARE = 0.02
"""Of the rays, if the beam is to be simulated."""
_STEP_MM, _SKIN_MM = 1.0, 6.0


@dataclass(frozen=True, eq=False)
class AccessMetrics(RayMetrics):
    """An active ray is a clear one, and the outer surface is the skin."""

    def summary(self) -> dict[str, float | int | None]:
        depth_mm = self.active_mean(np.linalg.norm(self.inner_mm - self.outer_mm, axis=1))
        return {
            "clear_rays": int(self.active.sum()),
            "rays_through_air": int(self.crosses_air.sum()),
            "depth_mm": depth_mm,
        }


class AccessTracer:
    def __init__(self, hu: Volume, body: Volume) -> None:
        self._hu, self._body = hu, body

    def unseen(self, placement: Placement) -> np.ndarray:
        """The rays that are switched on, and enter through the edge of the scan."""
        return self._traced(placement, RaySettings(), False)[1] & placement.switched_on[placement.rays.element]

    def trace(self, placement: Placement, settings: RaySettings = RaySettings(), *, quick: bool = False) -> RayMetrics:
        return self._traced(placement, settings, quick)[0]

    def _traced(self, placement: Placement, settings: RaySettings, quick: bool) -> tuple[RayMetrics, np.ndarray]:
        rays, step_mm = placement.rays, _STEP_MM * (1 + quick)
        end = rays.end_mm + placement.pose.aim_mm - placement.pose.geometric_focus_mm
        direction, length = transforms.unit(end - rays.origin_mm), np.linalg.norm(end - rays.origin_mm, axis=1)
        before_end = np.arange(length.max(), 0, -step_mm)
        points = end[:, None] - before_end[:, None] * direction[:, None]
        hu = values_at(self._hu, points, np.nan)
        inside = mask_at(self._body, points)
        entry, ray = inside.argmax(axis=1), np.arange(len(rays))
        on_the_way = inside & (before_end > TREATED_RADIUS_MM)
        gas = (on_the_way & (before_end < before_end[entry, None] - _SKIN_MM) & (hu < AIR_BELOW_HU)).any(axis=1)
        bone = (on_the_way & (hu >= CANCELLOUS_HU)).any(axis=1)
        # A ray that enters through the edge of the scan has crossed tissue that nobody has seen.
        seen = inside.any(axis=1) & np.isfinite(hu[ray, np.maximum(0, entry - 2)])
        clear = seen & ~gas & ~bone & placement.switched_on[rays.element]
        unknown = {field.name: np.full(len(rays), np.nan) for field in fields(RayMetrics)}
        found = {
            "rule": settings.active_rule,
            "intervals": {},
            "crosses_air": gas,
            "crosses_metal": np.zeros(len(rays), bool),
            "active_20_degrees": clear,
            "active_kranion": clear,
            "outer_mm": points[ray, entry],
            "inner_mm": end,
            "normal": direction,
            "exit_direction": direction,
        }
        return AccessMetrics(**unknown | found), ~seen  # type: ignore[arg-type]
