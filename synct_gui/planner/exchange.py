"""Skulls and their metrics for other programs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from synct_gui.core.errors import InputError
from synct_gui.core.progress import SILENT, Progress
from synct_gui.plan.case import SCT, SKULL_NAMES, Case
from synct_gui.plan.results import RayResult
from synct_gui.planner.synthetic_ct import save_sct, uncertainty_path
from synct_gui.reports import kranion


def export_kranion(rays: RayResult, folder: Path) -> None:
    if not rays.case.is_head:
        raise InputError("Kranion's files describe a skull, and this is no head.")
    if not rays.plan.transducer.is_array:
        raise InputError(f"Kranion's files describe arrays, and {rays.plan.transducer.name} is not one.")
    writers = {
        "skull_parameters_{}.txt": kranion.write_skull_parameters,
        "phases_{}_research_only.act": kranion.write_phases,
    }
    for name, write in writers.items():
        _one_for_each_skull(rays.case, folder, name, partial(write, rays))


def _one_for_each_skull(case: Case, folder: Path, name: str, write: Callable[[str, Path], None]) -> None:
    """The file of a skull that this case lacks would be another head's."""
    for kind in SKULL_NAMES:
        if kind in case.skulls:
            write(kind, folder / name.format(kind))
        else:
            (folder / name.format(kind)).unlink(missing_ok=True)


def export_meshes(case: Case, folder: Path, threshold_hu: float | None = None) -> None:
    from synct_gui.imaging.surfaces import iso_surface
    from synct_gui.reports.meshes import write_stl

    threshold_hu = threshold_hu or case.bone_from_hu

    def write(kind: str, path: Path) -> None:
        description = f"sCT: {case.model_label}" if kind == SCT else "Simulated CT" if case.is_simulated else "CT"
        write_stl(iso_surface(case.skulls[kind].anatomy.hu, threshold_hu, 1.0), description, path)

    _one_for_each_skull(case, folder, "skull_{}.stl", write)


def _require_sct(case: Case) -> None:
    if SCT not in case.skulls:
        raise InputError("There is no sCT to export. Open an MR first.")


def export_sct(case: Case, path: Path, *, skull_only: bool = False) -> None:
    """In the MR's space."""
    _require_sct(case)
    skull = case.skulls[SCT]
    scans = (case.mr, *(each.scan for each in case.skulls.values()))
    sources = [scan.source.path for scan in scans if scan and scan.source]
    sources += [Path(str(given).partition("#")[0]) for given in case.inputs.given().values() if isinstance(given, Path)]
    for written in filter(Path.exists, (path, uncertainty_path(path))):
        if any(source.exists() and written.samefile(source) for source in sources):
            raise InputError(f"{written}: is one of this case's images, and would be overwritten.")
    uncertainty = skull.uncertainty_hu and skull.uncertainty_hu.moved(np.linalg.inv(case.world_from_mr))
    save_sct(skull.scan, uncertainty, path, skull_only=skull_only)


def export_dicom(case: Case, folder: Path, progress: Progress = SILENT) -> None:
    """In the MR's space."""
    from synct_gui.io.dicom_writing import write_dicom_series

    _require_sct(case)
    alone = replace(case, skulls={SCT: case.skulls[SCT]})
    write_dicom_series(case.skulls[SCT].scan, " ".join([case.caption, *alone.notes()]), folder, progress, case.is_head)
