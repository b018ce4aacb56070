"""Score a synthetic CT against the real one. Nothing here assumes a skull."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from synct_gui import __version__
from synct_gui.comparison.images import LESION_MARGIN_MM, ImagePair
from synct_gui.core.errors import InputError
from synct_gui.core.files import require_writable
from synct_gui.core.hounsfield import BONE_HU
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.volume import Volume
from synct_gui.export.figures import save_figure
from synct_gui.export.image_figures import difference_figure
from synct_gui.export.summaries import write_json
from synct_gui.imaging.modality import require_ct
from synct_gui.imaging.nifti import Scan, read_nifti, write_nifti
from synct_gui.imaging.registration import register_rigid
from synct_gui.plan.case import MODEL_NOTE, SIMULATED_NOTE

_LEAST_BONE_DICE = 0.3


def _mask(path: Path | None) -> Volume | None:
    if path is None:
        return None
    labels = read_nifti(path).volume
    if labels.data.min() < 0 or not labels.data.any():
        raise InputError(f"{path}: a mask must be zero outside and positive inside, and not empty.")
    return labels.with_data(labels.data >= 0.5)


def evaluate(
    ct_path: Path,
    sct_path: Path,
    folder: Path,
    mask_path: Path | None = None,
    lesion_path: Path | None = None,
    threshold_hu: float = BONE_HU,
    progress: Progress = SILENT,
    *,
    register: bool = False,
) -> dict[str, Any]:
    """Masks are in the CT's space."""
    require_writable(folder)
    if not -500 < threshold_hu < 3000:
        raise InputError(f"The threshold is in HU and must lie between -500 and 3000, not {threshold_hu:g}.")
    ct, sct, mask, lesion = read_nifti(ct_path), read_nifti(sct_path), _mask(mask_path), _mask(lesion_path)
    require_ct(ct)
    require_ct(sct)
    ct_from_sct = register_rigid(sct.volume, ct.volume, progress.part(0, 0.6, "Registering")) if register else np.eye(4)
    progress.report(0.6, "Comparing")
    pair = ImagePair(ct.volume, sct.volume.moved(ct_from_sct), threshold_hu)
    if pair.bone_dice() < _LEAST_BONE_DICE:
        advice = (
            "even after registration." if register else "so they were not compared. Add --register to align them first."
        )
        raise InputError(
            f"{sct_path} and {ct_path}: their bones do not overlap (Dice {pair.bone_dice():.2f}), {advice}"
        )
    summary: dict[str, Any] = {"comparison": asdict(pair.errors(mask))}
    if lesion:
        summary["lesion"] = asdict(pair.errors(lesion, surface_margin_mm=LESION_MARGIN_MM))
    model, simulated = sct.notes.get(MODEL_NOTE, "unknown"), any(scan.notes.get(SIMULATED_NOTE) for scan in (ct, sct))
    summary["provenance"] = {
        "synct_version": __version__,
        "sct_model": model,
        "simulated_head": simulated,
        "threshold_hu": threshold_hu,
        "ct_from_sct": ct_from_sct.tolist(),
        "image_sha256": {"rct": ct.volume.digest, "sct": sct.volume.digest},
    }
    caption = "Simulated, not a real scan. " * simulated + f"sCT model: {model}"
    shown = lesion or mask or ct.volume.with_data(pair.covered & (ct.volume.data >= threshold_hu))
    save_figure(
        difference_figure(pair, shown.grid.to_world(np.argwhere(shown.data).mean(axis=0))),
        caption,
        folder / "difference.png",
    )
    difference = pair.difference_hu
    write_nifti(
        Scan(difference.with_data(np.rint(difference.data).astype(np.int16)), stored_axes=ct.stored_axes),
        folder / "difference_hu.nii.gz",
        caption,
    )
    write_json(summary, folder / "summary.json")
    return summary
