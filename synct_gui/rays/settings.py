"""The choices behind the ray metrics."""

from enum import StrEnum

from pydantic import Field

from synct_gui.core.files import Record

WATER_SPEED_M_S = 1482.0
THRESHOLD_HU = 700.0
INCIDENCE_LIMIT_DEG = 20.0


class ActiveRule(StrEnum):
    INCIDENCE = "20-degrees"
    KRANION = "kranion"


class RaySettings(Record):
    active_rule: ActiveRule = ActiveRule.INCIDENCE
    """Which elements the averages and maps count as active."""
    average_speed_m_s: float = Field(default=2705.0, ge=WATER_SPEED_M_S, le=4500)
    cortical_speed_m_s: float = Field(default=3103.0, ge=WATER_SPEED_M_S, le=4500)
