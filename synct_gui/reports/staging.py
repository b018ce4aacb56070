"""A folder of results holds one run's. They are written aside and then moved in, so a cancel leaves it as it was."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from synct_gui.core.errors import InputError

SUMMARY_FILE, TARGETS_FOLDER = "summary.json", "targets"
_OF_RAYS = ("elements.csv", "element_map.png", "element_map.svg")
_OF_EACH_SKULL = ("pressure", "pressure_rms", "temperature_rise", "cem43")
_OF_RUN = (f"{TARGETS_FOLDER}.csv", "ranges.csv")
_OF_OTHER_STAGES = (
    *(f"{name}_{kind}.nii.gz" for name in _OF_EACH_SKULL for kind in ("rct", "sct")),
    *("pressure_difference.nii.gz", "pressure_delivered.nii.gz", "pressure.png", "phase_error.png", "drive.csv"),
    *(f"{name}_{kind}_mni.nii.gz" for name in ("pressure", "temperature_rise") for kind in ("rct", "sct", "delivered")),
    *("deliveries.csv", "water.png", "axial.csv"),
    *("report.html", "report.pdf", "placements.csv", "placements.png"),
    *(
        "temperature.csv",
        "temperature.png",
        "on_head.png",
        *(f"on_head_{n}.png" for n in range(1, 21)),
        "temperature_curves.png",
    ),
    *("difference.png", "difference_hu.nii.gz", "surface_distance.png", "surface_distance.vtp"),
)
_RAY_SETTINGS = ("pose", "transducer", "elements_off", "rays")


def provenance_in(folder: Path) -> dict[str, Any]:
    """Empty unless the folder holds SynCT's results."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        provenance = json.loads((folder / SUMMARY_FILE).read_text(encoding="utf-8"))["provenance"]
        if "synct_version" in provenance:
            return provenance
    return {}


def _scene(provenance: dict[str, Any], settings: tuple[str, ...] | None = None) -> list:
    plan = provenance.get("plan", {})
    shared = [provenance.get(name) for name in ("synct_version", "image_sha256", "world_from_mr", "ct_from_sct")]
    return [*shared, *(plan.get(name) for name in settings or sorted(plan))]


def _remove_outdated(folder: Path, new: dict[str, Any]) -> None:
    """An earlier command's files stay only if they are of this very scene. Nobody else's files are touched."""
    if not (old := provenance_in(folder)):
        return
    names = [*_OF_RUN, SUMMARY_FILE]
    if _scene(old) != _scene(new) or "plan" not in new:
        names += _OF_OTHER_STAGES
    if _scene(old, _RAY_SETTINGS) != _scene(new, _RAY_SETTINGS):
        names += _OF_RAYS
    for name in names:
        (folder / name).unlink(missing_ok=True)
    for inner in (folder / "corrections", *folder.glob(f"{TARGETS_FOLDER}/*")):
        _remove_outdated(inner, {})
        with suppress(OSError):
            inner.rmdir()
    with suppress(OSError):
        (folder / TARGETS_FOLDER).rmdir()


def require_no_study(folder: Path) -> None:
    if (folder / "study.json").exists():
        raise InputError(f"{folder}: holds a study, whose report would be overwritten. Choose another folder.")


@contextmanager
def results_folder(folder: Path) -> Iterator[Path]:
    """A place to write to, whose files go into `folder` once the block succeeds. The summary goes last."""
    require_no_study(folder)
    staged, existed = folder / f".{uuid4().hex[:8]}-partial", folder.exists()
    try:
        staged.mkdir(parents=True)
        yield staged
        _remove_outdated(folder, provenance_in(staged))
        for file in sorted(filter(Path.is_file, staged.rglob("*")), key=lambda file: file == staged / SUMMARY_FILE):
            (place := folder / file.relative_to(staged)).parent.mkdir(parents=True, exist_ok=True)
            file.replace(place)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror or error}).") from None
    finally:
        shutil.rmtree(staged, ignore_errors=True)
        if not existed:
            with suppress(OSError):
                folder.rmdir()


def target_folder(number: int, name: str) -> Path:
    """Within the folder of a run over several targets."""
    return Path(TARGETS_FOLDER, f"{number:02d}_{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:40]}".rstrip("_"))
