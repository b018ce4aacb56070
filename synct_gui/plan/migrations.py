"""Bring the JSON of an older plan to today's format, one format at a time. The arrays' names have not changed."""

import json
from pathlib import Path
from typing import Any

from synct_gui.core.errors import InputError
from synct_gui.plan.schema import FORMAT_VERSION

Json = dict[str, Any]


def _from_1(manifest: Json) -> Json:
    """It had only heads, and no protocols."""
    protocol = {
        **{"pulse_ms": 1, "repetition_hz": 100, "duration_s": 80, "repeats": 1, "pause_s": 0, "after_s": 60},
        **{"baseline_c": 37, "water_c": None, "perfusion": True},
    }
    for plan in (*manifest["plans"]["plans"], *(result["plan"] for result in manifest["results"])):
        plan["protocol"] = protocol
    return manifest | {"is_head": True}


def _from_2(manifest: Json) -> Json:
    """Its results hung on their targets' names and had no revision, and its targets named hardware."""

    def target(plan: Json, number: int) -> Json:
        solve = {name: value for name, value in plan["solve"].items() if name not in ("device", "kwave_binary")}
        if solve["mapping"]["name"] == "paper":  # the others now give the scalp its own properties
            solve["mapping"]["scalp"] = None
        return plan | {"id": str(number), "solve": solve}

    def with_todays_brain(plan: Json) -> Json:
        """Every mapping had the paper's, which absorbs too little. A result keeps the one that it was solved with."""
        if plan["solve"]["mapping"]["name"] in ("k-plan", "marsac", "mcdannold"):
            plan["solve"]["mapping"].pop("brain", None)
        return plan

    def owner(plan: Json) -> int:
        """By its pose, if the target was renamed since."""
        return next((n for key in ("name", "pose") for n, each in enumerate(plans) if each[key] == plan[key]), -1)

    chosen, plans = manifest["plans"]["chosen"], manifest.pop("plans")["plans"]
    for result in manifest.get("results", ()):
        plan = result.pop("plan")
        result |= {"target": target(plan, owner(plan)), "revision": manifest["synct_version"]}
    return manifest | {
        "targets": [with_todays_brain(target(plan, number)) for number, plan in enumerate(plans)],
        "chosen": chosen,
    }


_MIGRATIONS = {1: _from_1, 2: _from_2}


def migrated(content: Json, path: Path) -> str:
    if (version := content["format_version"]) > FORMAT_VERSION:
        raise InputError(f"{path}: written by a newer SynCT (format {version}). Update SynCT to open it.")
    for older in range(version, FORMAT_VERSION):
        content = _MIGRATIONS[older](content)
    return json.dumps(content | {"format_version": FORMAT_VERSION})
