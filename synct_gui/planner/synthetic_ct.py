"""Make, save and reopen a synthetic CT."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from synct_gui.core.errors import InputError
from synct_gui.core.files import file_digest
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.volume import Volume
from synct_gui.imaging.body_part import require_body_t1
from synct_gui.imaging.masks import find_anatomy
from synct_gui.imaging.modality import require_mr
from synct_gui.imaging.mr_masks import body_outline, require_skull
from synct_gui.io.nifti import beside, write_nifti
from synct_gui.io.reading import read_scan
from synct_gui.io.scan import (
    ACCURACY_NOTE,
    BODY_NOTE,
    CONTRAST_NOTE,
    CREDIT_NOTE,
    MARGINS_NOTE,
    MODEL_DIGEST_NOTE,
    MODEL_NOTE,
    SIMULATED_NOTE,
    SLICE_NOTE,
    Scan,
)
from synct_gui.options.contrasts import Contrast
from synct_gui.plan.case import SCT, Head, Skull
from synct_gui.sct import cleanup
from synct_gui.sct.card import ModelCard, model_path, read_card
from synct_gui.sct.contrasts.choice import head_image
from synct_gui.sct.contrasts.short_echo import short_echo_ct
from synct_gui.sct.soundness import inspect_vault
from synct_gui.sct.synthesis import network_starting, synthesize

_SCT_DIGEST_NOTE = "sct_sum"


def make_sct(
    channels: Sequence[Scan],
    model: str | Path | None = None,
    progress: Progress = SILENT,
    *,
    overlap: float | None = None,
    contrast: Contrast | None = None,
) -> tuple[Scan, Volume]:
    """The sCT in the space of the first MR, and its uncertainty. A head's contrast is recognised unless it is named."""
    path, first = model_path(model), channels[0]
    card = read_card(path)
    if overlap is not None:
        card = card.changed(recipe=card.recipe.changed(overlap=overlap))
    for scan in channels:
        require_mr(scan)
    slice_mm = round(max(float(first.volume.grid.spacing_mm.max()), first.notes.get(SLICE_NOTE, 0)), 2)
    margins = card.calibration and card.calibration.at(slice_mm)
    notes: dict[str, Any] = {
        MODEL_NOTE: card.label,
        MODEL_DIGEST_NOTE: file_digest(path),
        ACCURACY_NOTE: card.accuracy,
        CREDIT_NOTE: card.credit,
        MARGINS_NOTE: margins and margins.model_dump(),
        SLICE_NOTE: slice_mm,
        SIMULATED_NOTE: bool(first.notes.get(SIMULATED_NOTE)),
        BODY_NOTE: card.recipe.anatomy != "head",
    }
    with network_starting():
        if card.is_for_limbs or not card.needs_t1:
            synthetic = synthesize(*_as_trained(channels, path, card, contrast), path, card, progress)
        else:
            head = head_image(channels, contrast)
            notes[CONTRAST_NOTE] = head.contrast.value
            if not head.contrast.shows_bone:
                synthetic = synthesize([head.volume], head.outline, path, card, progress)
            elif notes[MODEL_DIGEST_NOTE] == file_digest(model_path()):
                synthetic, margins = short_echo_ct(head.volume, head.outline, head.contrast), None
                line = f"the published {head.contrast.label} line, with no network"
                notes |= {MODEL_NOTE: line, MODEL_DIGEST_NOTE: None, MARGINS_NOTE: None}
                notes |= {ACCURACY_NOTE: {}, CREDIT_NOTE: ""}
            else:
                raise InputError(
                    f"{first.name}: this is a {head.contrast.label}, and {path} takes a T1. Name no model."
                )
    bound = synthetic.uncertainty_hu
    bound = bound.with_data(np.rint(bound.data * margins.map_gain)) if margins else bound
    return Scan(synthetic.hu, f"The sCT of {first.name}", first.stored_axes, notes), bound


def _as_trained(
    channels: Sequence[Scan], path: Path, card: ModelCard, contrast: Contrast | None
) -> tuple[list[Volume], Volume]:
    """A model that learnt from the user's own kind of MR gets the images as they are. With the body's outline."""
    if len(channels) != card.recipe.channels:
        raise InputError(
            f"{path}: this model takes {card.recipe.channels} MR image(s), but {len(channels)} were given."
        )
    if contrast not in (None, Contrast.T1):
        raise InputError(f"{path}: takes the kind of MR that it was trained on, so --contrast does not apply.")
    outline = body_outline(channels[0].volume, is_head=card.recipe.anatomy == "head")
    if card.recipe.anatomy == "head":
        require_skull(channels[0], outline)
    elif card.is_for_limbs:
        require_body_t1(channels[0], outline)
    return [scan.volume for scan in channels], outline


def describe_sct(sct: Scan) -> list[str]:
    """What its user should know: the model, and for a head, any reason to doubt the skull."""
    notes = [f"Model: {sct.notes[MODEL_NOTE]}.", *sct.model_credit]
    if CONTRAST_NOTE in sct.notes:
        notes.insert(0, f"Contrast: {Contrast(sct.notes[CONTRAST_NOTE]).label}.")
    if sct.notes[BODY_NOTE]:
        return notes
    try:
        anatomy = find_anatomy(sct.volume)
    except InputError:
        return [*notes, "No closed skull was found in this sCT. Do not plan on it."]
    return notes + Head({SCT: Skull(sct, anatomy, inspect_vault(anatomy, sct.volume.grid))}).notes()


def uncertainty_path(sct_path: Path) -> Path:
    return beside(sct_path, "_uncertainty")


def save_sct(sct: Scan, uncertainty: Volume | None, path: Path, *, skull_only: bool = False) -> None:
    """The uncertainty goes beside it."""
    volume = cleanup.skull_only(sct.volume) if skull_only else sct.volume
    description = f"sCT: {sct.notes.get(MODEL_NOTE, 'model unknown')}"
    write_nifti(replace(sct, volume=volume.with_data(np.rint(volume.data).astype(np.int16))), path, description)
    if uncertainty:
        notes = {**sct.notes, _SCT_DIGEST_NOTE: _fingerprint(volume)}
        spread = Scan(
            uncertainty.with_data(uncertainty.data.astype(np.int16)), stored_axes=sct.stored_axes, notes=notes
        )
        write_nifti(spread, uncertainty_path(path), description)


def read_uncertainty(sct: Scan) -> Volume | None:
    """Only if it was saved with this very sCT."""
    if MODEL_DIGEST_NOTE not in sct.notes or not sct.source or not uncertainty_path(sct.source.path).is_file():
        return None
    spread = read_scan(uncertainty_path(sct.source.path))
    return spread.volume if spread.notes.get(_SCT_DIGEST_NOTE) == _fingerprint(sct.volume) else None


def _fingerprint(hu: Volume) -> float:
    return float(np.rint(hu.data).sum(dtype=float))
