"""From image files to a case: read, synthesise, find the skulls and bring them into one frame."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from synct_gui.comparison.images import overlap
from synct_gui.core.errors import InputError
from synct_gui.core.files import Record
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import coverage, resample_mask
from synct_gui.core.volume import Volume
from synct_gui.imaging.masks import find_anatomy
from synct_gui.imaging.modality import is_ct, require_ct, require_mr
from synct_gui.imaging.nifti import Scan, read_nifti
from synct_gui.imaging.registration import register_rigid
from synct_gui.plan.case import MODEL_NOTE, RCT, SCT, Case, Skull
from synct_gui.sct.card import model_path, read_card
from synct_gui.sct.soundness import inspect_vault
from synct_gui.workflows.synthetic_ct import make_sct, read_uncertainty

Value = TypeVar("Value")

LEAST_CAVITY_OVERLAP = 0.85
"""Dice's coefficient. Two cavities 10 mm apart score about this."""


class Inputs(Record):
    mr: Path | None = None
    ct: Path | None = None
    sct: Path | None = None
    model: Path | None = None
    aligned: bool = False
    """The MR and sCT are already in the CT's space."""


def role_of(path: Path) -> str:
    """Which of the inputs an image is, by what it holds."""
    scan = read_nifti(path)
    return "sct" if MODEL_NOTE in scan.notes else "ct" if is_ct(scan.volume) else "mr"


class CaseBuilder:
    """Keeps the last result of each step, so that a new image, an error or a cancel repeats no finished work."""

    def __init__(self) -> None:
        self._done: dict[str, tuple[object, Any]] = {}

    def _step(self, name: str, key: object, work: Callable[[], Value]) -> Value:
        if name not in self._done or self._done[name][0] != key:
            self._done[name] = (key, work())
        return self._done[name][1]

    def _read(self, role: str, path: Path | None, check: Callable[[Scan], None]) -> Scan | None:
        if path is None:
            return None
        scan = self._step(role, _file_key(path), lambda: read_nifti(path))
        check(scan)
        return scan

    def build(self, inputs: Inputs, progress: Progress = SILENT) -> Case:
        if not (inputs.mr or inputs.ct or inputs.sct):
            raise InputError("No image was given: an MR, a CT or an sCT is needed.")
        progress.report(0, "Reading the images")
        mr, ct, sct = (
            self._read("mr", inputs.mr, require_mr),
            self._read("ct", inputs.ct, require_ct),
            self._read("sct", inputs.sct, require_ct),
        )
        if mr and not sct:
            read_card(model_path(inputs.model))
        skulls = {}
        if ct:
            skulls[RCT] = self._step(
                RCT, ct, lambda: find_skull(ct, None, progress.part(0.05, 0.15, "Finding the skull"))
            )
        moving = mr or sct
        world_from_mr = np.eye(4)
        # ANTs is held to one thread, so it runs beside the network.
        with ThreadPoolExecutor(1) as pool:
            registration = None
            if ct and moving and not inputs.aligned and (mr or not moving.volume.grid.matches(ct.volume.grid)):
                registration = pool.submit(self._register, moving, ct, Progress(None, progress.cancelled))
            if moving:
                skulls[SCT] = self._synthetic_skull(inputs, mr, sct, progress.part(0.15, 0.9))
            if registration:
                progress.report(0.9, "Registering to the CT")
                world_from_mr = registration.result()
        if ct and moving:
            if not (inputs.aligned or registration) and cavity_overlap(skulls[RCT], skulls[SCT]) < LEAST_CAVITY_OVERLAP:
                world_from_mr = self._register(moving, ct, progress.part(0.9, 1, "Registering to the CT"))
            skulls[SCT] = skulls[SCT].moved(world_from_mr)
            _require_overlap(skulls[RCT], skulls[SCT], inputs.aligned)
        return Case(skulls, mr, world_from_mr)

    def _register(self, moving: Scan, ct: Scan, progress: Progress) -> np.ndarray:
        return self._step("registration", (moving, ct), lambda: register_rigid(moving.volume, ct.volume, progress))

    def _synthetic_skull(self, inputs: Inputs, mr: Scan | None, sct: Scan | None, progress: Progress) -> Skull:
        if sct:
            assert inputs.sct
            uncertainty = self._step("uncertainty", sct, lambda: read_uncertainty(sct, inputs.sct))  # type: ignore[arg-type]
        else:
            assert mr
            key = (mr, _file_key(model_path(inputs.model)))
            sct, uncertainty = self._step(
                "synthesis", key, lambda: make_sct([mr], inputs.model, progress.part(0, 0.85, "Making the sCT"))
            )
        return self._step(
            "synthetic skull", sct, lambda: find_skull(sct, uncertainty, progress.part(0.85, 1, "Finding the skull"))
        )


def _file_key(path: Path) -> object:
    return (path.resolve(), path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else path


def find_skull(scan: Scan, uncertainty_hu: Volume | None = None, progress: Progress = SILENT) -> Skull:
    progress.report(0)
    try:
        anatomy = find_anatomy(scan.volume, progress)
    except InputError as error:
        raise InputError(f"{scan.name}: {error}") from None
    return Skull(scan, anatomy, inspect_vault(anatomy, scan.volume.grid), uncertainty_hu)


def cavity_overlap(first: Skull, second: Skull) -> float:
    """Over what both scans cover, since either may be cut off."""
    grid = first.anatomy.cavity.grid.respaced(3.0)
    other = second.anatomy.cavity
    covered = coverage(other, grid)
    mine, theirs = resample_mask(first.anatomy.cavity, grid).data, resample_mask(other, grid).data
    smaller_mm3 = min(mine.sum() * grid.voxel_volume_mm3, other.data.sum() * other.grid.voxel_volume_mm3)
    if (mine & theirs).sum() * grid.voxel_volume_mm3 < smaller_mm3 / 2:
        return 0.0
    return overlap(mine & covered, theirs) or 0.0


def _require_overlap(rct: Skull, sct: Skull, aligned: bool) -> None:
    if cavity_overlap(rct, sct) < LEAST_CAVITY_OVERLAP:
        cause = (
            "although they were given as aligned. Let them be registered"
            if aligned
            else "even after registration. Are they the same head"
        )
        raise InputError(
            f"{sct.scan.name} and {rct.scan.name}: the two skulls do not overlap, {cause}{'.' if aligned else '?'}"
        )


def open_case(
    *,
    mr: str | Path | None = None,
    ct: str | Path | None = None,
    sct: str | Path | None = None,
    model: str | Path | None = None,
    aligned: bool = False,
    progress: Progress = SILENT,
) -> Case:
    return CaseBuilder().build(Inputs.checked(mr=mr, ct=ct, sct=sct, model=model, aligned=aligned), progress)
