"""A summary as the rows of a table that sets the two skulls side by side."""

from collections.abc import Collection
from typing import Any

from synct_gui.comparison.results import percent_difference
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
from synct_gui.reports.summaries import Summary

Row = tuple[str, str, str, str]
"""A label; and the rCT's figure, the sCT's and their difference."""
HEADINGS: Row = ("", "rCT", "sCT", "sCT − rCT")


def value_of(values: Any, key: str) -> Any:
    for part in key.split("."):
        values = (values or {}).get(part)
    return values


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
    real, synthetic = (
        "withheld" if f"{key}_withheld" in skull else quantity.text(value)
        for skull, value in zip(skulls, (rct, sct), strict=True)
    )
    return real, synthetic, difference


def table_rows(summary: Summary, plan: Plan) -> list[Row]:
    hidden = ("incidence_deg",) if plan.transducer.is_array else OF_ELEMENTS
    labels = WHEN_STEERED if plan.pose.aims_off_target else {}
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
            rows.append((f"Up to: {each.label}", each.text(rct), each.text(sct), ""))
    return rows


def evaluation_rows(summary: Summary) -> list[tuple[str, ...]]:
    """The headings first."""
    regions = {name: summary[key] for name, key in (("Bone", "comparison"), ("Lesion", "lesion")) if key in summary}
    shown = IMAGE_QUANTITIES | {"threshold_hu": THRESHOLD}
    return [
        ("", *regions),
        *((each.label, *(each.text(region[key]) for region in regions.values())) for key, each in shown.items()),
    ]
