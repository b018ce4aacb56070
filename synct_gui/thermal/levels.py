"""The ITRUSST levels of non-significant risk, and how far a sonication may go under them."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from synct_gui.options.groups import MAX_DURATION_S, MAX_TOTAL_S
from synct_gui.thermal.protocol import Protocol
from synct_gui.tissue.thermal import TISSUES

MECHANICAL_INDEX_LEVEL, RISE_LEVEL_C, TEMPERATURE_LEVEL_C = 1.9, 2.0, 39.0
BOILING_C = 100.0
LEVELS = {
    "mechanical_index": MECHANICAL_INDEX_LEVEL,
    **{f"mechanical_index_by_tissue.{tissue}": MECHANICAL_INDEX_LEVEL for tissue in TISSUES},
    **{f"temperature_rise_c.{tissue}": RISE_LEVEL_C for tissue in TISSUES},
    **{f"peak_temperature_c.{tissue}": TEMPERATURE_LEVEL_C for tissue in TISSUES},
    **{"cem43.skin": 21.0, "cem43.bone": 16.0, "cem43.brain": 2.0},
}
"""By their keys in a summary, where a dot leads into a dictionary."""
_LONGEST_SOUGHT_S, _CLOSE_ENOUGH, _MOST_TRIES = 1200.0, 0.02, 14


def boils(peak_temperature_c: Mapping[str, float], tissue: str | None = None) -> bool:
    """That tissue, or any."""
    return any(value >= BOILING_C for name, value in peak_temperature_c.items() if tissue in (None, name))


def pressure_headroom(figures: Mapping[str, Any]) -> tuple[float, str]:
    """The factor on the pressure at which the first MI or rise reaches its level, and that figure's key."""
    factors = {}
    for tissue in figures["temperature_rise_c"]:
        if index := figures["mechanical_index_by_tissue"].get(tissue):
            factors[f"mechanical_index_by_tissue.{tissue}"] = MECHANICAL_INDEX_LEVEL / index
        factors[f"temperature_rise_c.{tissue}"] = math.sqrt(
            RISE_LEVEL_C / max(1e-12, figures["temperature_rise_c"][tissue])
        )
    first = min(factors, key=factors.__getitem__)
    return factors[first], first


def longest_duration_s(protocol: Protocol, highest_rise_c: Callable[[Protocol], float]) -> tuple[float, bool]:
    """Of each sonication, with every rise under its level; and whether a longer one was found to pass it."""
    shortest_s = 1e-3 if protocol.is_continuous else protocol.pulse_ms / 1e3
    limit_s = min(_LONGEST_SOUGHT_S, MAX_DURATION_S, MAX_TOTAL_S / protocol.repeats - protocol.pause_s - 1)
    under_s, over_s, trial_s = 0.0, math.inf, min(protocol.duration_s, limit_s)
    for _ in range(_MOST_TRIES):
        rise_c = highest_rise_c(protocol.changed(duration_s=trial_s, after_s=1))
        under_s, over_s = (trial_s, over_s) if rise_c <= RISE_LEVEL_C else (under_s, trial_s)
        if under_s >= limit_s or over_s <= shortest_s or over_s <= (1 + _CLOSE_ENOUGH) * under_s:
            break
        if under_s and over_s < math.inf:
            trial_s = math.sqrt(under_s * over_s)
        else:  # a rise grows about as the root of time, and overshooting brackets the answer
            ratio = (RISE_LEVEL_C / max(rise_c, 1e-9)) ** 2.2
            trial_s = min(limit_s, max(shortest_s, trial_s * ratio * (1.05 if ratio > 1 else 0.95)))
    return under_s, over_s < math.inf
