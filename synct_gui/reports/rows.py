"""A summary as the rows of a table that sets the two skulls side by side."""

import math
from collections.abc import Collection

from synct_gui.comparison.results import percent_difference
from synct_gui.options.groups import OPTIONS
from synct_gui.plan.case import RCT, SCT
from synct_gui.plan.targets import Plan
from synct_gui.reports.quantities import (
    DEVICE_QUANTITIES,
    IMAGE_QUANTITIES,
    OF_ELEMENTS,
    QUANTITIES,
    THRESHOLD,
    WHEN_STEERED,
    Quantity,
    range_key,
)
from synct_gui.reports.summaries import Summary, value_of
from synct_gui.thermal.levels import LEVELS, boils
from synct_gui.tissue.thermal import TISSUES

Row = tuple[str, str, str, str]
"""A label; and the rCT's figure, the sCT's and their difference."""
ABOVE = "▲"
"""Before a figure that is above its ITRUSST level."""
HEADINGS: Row = ("", "rCT", "sCT", "sCT − rCT")


def _text(skull: Summary, key: str, quantity: Quantity) -> str:
    if f"{key}_withheld" in skull:
        return "withheld"
    name, _, tissue = key.partition(".")
    if name in ("temperature_rise_c", "cem43") and boils(skull.get("peak_temperature_c", {}), tissue):
        return f"{ABOVE} boils"
    return _marked(key, quantity, value_of(skull, key))


def _marked(key: str, quantity: Quantity, value: float | None) -> str:
    return f"{ABOVE} {quantity.text(value)}" if (value or 0) > LEVELS.get(key, math.inf) else quantity.text(value)


def _cells(summary: Summary, key: str, quantity: Quantity) -> tuple[str, str, str] | None:
    """None where the summary has no such figure."""
    skulls = [summary.get(kind, {}) for kind in (RCT, SCT)]
    if not any(key.partition(".")[0] in skull for skull in skulls):
        of_pair = value_of(summary.get("comparison"), key)
        if of_pair is None:
            return None
        # What is delivered goes through the rCT.
        return (quantity.text(of_pair), "", "") if "delivered" in key else ("", "", quantity.text(of_pair))
    rct, sct = (value_of(skull, key) for skull in skulls)
    if key.partition(".")[2] in TISSUES and rct is None and sct is None:
        return None
    if "interval" in key:
        real, synthetic = ("–".join(map(quantity.text, ends or ())) for ends in (rct, sct))
        return real, synthetic, "" if all(skull.get("intervals_calibrated", True) for skull in skulls) else "estimate"
    if rct is None or sct is None:
        difference = "–"
    elif quantity.relative:
        percent = percent_difference(rct, sct)
        difference = "–" if percent is None else f"{percent:+.1f}%"
    else:
        difference = quantity.text(sct - rct, "+")
    real, synthetic = (_text(skull, key, quantity) for skull in skulls)
    return real, synthetic, "" if "boils" in real + synthetic else difference


def table_rows(summary: Summary, plan: Plan) -> list[Row]:
    hidden = ("incidence_deg",) if plan.transducer.is_array else OF_ELEMENTS
    labels = WHEN_STEERED if plan.pose.aims_off_target else {}
    if any(value_of(summary.get(kind), "temperature_rise_c.muscle") is not None for kind in (RCT, SCT)):
        labels = {**labels, "mechanical_index": "MI at the peak"}
    shown = {key: each for key, each in QUANTITIES.items() if key not in hidden}
    return [
        (labels.get(key, each.label), *cells) for key, each in shown.items() if (cells := _cells(summary, key, each))
    ]


def device_rows(summary: Summary) -> list[tuple[str, str]]:
    device = summary.get("device", {})
    return [
        (each.label, each.text(device[key])) for key, each in DEVICE_QUANTITIES.items() if device.get(key) is not None
    ]


def columns_of(kinds: Collection[str]) -> list[int]:
    """Those of a row that a case with these skulls fills."""
    return [0, *(column for column, needed in ((1, {RCT}), (2, {SCT}), (3, {RCT, SCT})) if needed <= set(kinds))]


def range_rows(summary: Summary) -> list[Row]:
    """The top of each range, which is the end that matters for exposure."""
    rows = []
    for key, each in QUANTITIES.items():
        rct, sct = (summary.get(kind, {}).get("ranges", {}).get(range_key(key), (None, None))[1] for kind in (RCT, SCT))
        if rct or sct:
            rows.append((f"Up to: {each.label}", _marked(key, each, rct), _marked(key, each, sct), ""))
    return rows


def limit_rows(summary: Summary) -> list[Row]:
    """How far the sonication could go under the ITRUSST levels."""
    skulls, rows = [summary.get(kind, {}) for kind in (RCT, SCT)], []
    if levels := [skull["highest_level"] for skull in skulls if "highest_level" in skull]:
        unit = OPTIONS[levels[0]["option"]].unit
        unit, size = ("kPa", 1e3) if unit == "Pa" else (unit, 1)
        rct, sct = (f"{skull['highest_level']['value'] / size:.4g}" if skull else "–" for skull in skulls)
        rows.append((f"Highest level ({unit})", rct, sct, ""))
    if any("longest_duration_s" in skull for skull in skulls):
        rct, sct = (_longest(skull) if skull else "–" for skull in skulls)
        rows.append(("Longest sonication (s)", rct, sct, ""))
    return rows


def _longest(skull: Summary) -> str:
    seconds = skull["longest_duration_s"]
    shown = f"{math.floor(seconds)}" if seconds >= 10 else f"{math.floor(100 * seconds) / 100:g}"
    return shown if skull["duration_is_limited"] else f"over {shown}"


def evaluation_rows(summary: Summary) -> list[tuple[str, ...]]:
    """The headings first."""
    regions = {name: summary[key] for name, key in (("Bone", "comparison"), ("Lesion", "lesion")) if key in summary}
    shown = IMAGE_QUANTITIES | {"threshold_hu": THRESHOLD}
    return [
        ("", *regions),
        *((each.label, *(each.text(region[key]) for region in regions.values())) for key, each in shown.items()),
    ]
