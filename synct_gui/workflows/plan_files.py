"""Reopen a saved plan with its images and results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synct_gui.core.progress import SILENT, Progress
from synct_gui.imaging.nifti import read_nifti
from synct_gui.plan.case import RCT, SCT, Case
from synct_gui.plan.file import Solved, read_plan
from synct_gui.plan.library import locate
from synct_gui.plan.plan import PlanSet
from synct_gui.workflows.cases import find_skull


@dataclass(frozen=True, eq=False)
class OpenPlan:
    case: Case
    plans: PlanSet
    results: list[Solved]


def open_plan(
    path: str | Path, also_in: Sequence[Path] = (), progress: Progress = SILENT, *, with_results: bool = True
) -> OpenPlan:
    """`also_in` are more files or folders in which to look for its images."""
    path = Path(path)
    progress.report(0, "Reading the plan")
    stored = read_plan(path, with_results=with_results)
    scans = {
        role: read_nifti(locate(mark, role.upper(), path, also_in)) for role, mark in stored.manifest.images.items()
    }
    world_from_mr, skulls = np.array(stored.manifest.world_from_mr), {}
    if "ct" in scans:
        skulls[RCT] = find_skull(scans["ct"], None, progress.part(0.3, 0.65, "Finding the skull"))
    if stored.sct:
        skulls[SCT] = find_skull(stored.sct, stored.uncertainty_hu, progress.part(0.65, 1, "Finding the skull")).moved(
            world_from_mr
        )
    case = Case(skulls, scans.get("mr"), world_from_mr)
    return OpenPlan(case, stored.plans, stored.results(case))
