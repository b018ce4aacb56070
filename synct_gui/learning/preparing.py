"""Turn pairs of MR and CT into a training set, with a picture of each to check it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from synct_gui.comparison.images import overlap
from synct_gui.core import morphology
from synct_gui.core.errors import InputError
from synct_gui.core.files import Record, atomic_path, parse_record, read_text, require_writable, write_text
from synct_gui.core.hounsfield import AIR_BELOW_HU, AIR_HU, HU_RANGE
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import CUBIC, coverage, resample, resample_mask
from synct_gui.core.volume import Volume, bounding_box
from synct_gui.imaging.bone_matching import Unmatched
from synct_gui.imaging.matching import VaultSample
from synct_gui.imaging.modality import read_mr, read_real_ct
from synct_gui.imaging.mr_masks import body_outline
from synct_gui.imaging.posture import shown_by_both
from synct_gui.imaging.registration import register_rigid
from synct_gui.io.reading import address_digest
from synct_gui.io.scan import SIMULATED_NOTE
from synct_gui.learning.cohort import Subject
from synct_gui.plan.case import Skull
from synct_gui.planner.cases import find_skull
from synct_gui.planner.pairs import SURE_FIT, require_one_head
from synct_gui.planner.registering import ct_in_posture
from synct_gui.planner.synthetic_ct import make_sct
from synct_gui.reports.figures.images import pair_figure
from synct_gui.reports.figures.plans import save_figure
from synct_gui.sct.cleanup import skull_only
from synct_gui.sct.contrasts.choice import is_plain_t1
from synct_gui.sct.intensities import from_hu
from synct_gui.sct.recipes import Recipe
from synct_gui.sct.synthesis import network_input

MANIFEST = "training_set.json"
_PREPROCESSING = {"channels", "anatomy", "skull_only", "spacing_mm", "normalisation"}
_LEAST_BODY_OVERLAP = 0.75
_SKIN_DOUBT_MM = 2.0


class PreparedSubject(Record):
    name: str
    digest: str
    """Of its images and of how they were prepared."""
    simulated: bool
    is_t1: bool = False


class TrainingSet(Record):
    recipe: Recipe
    subjects: tuple[PreparedSubject, ...]
    left_out: tuple[str, ...] = ()
    """Those whose bones could not be registered."""

    def suits(self, recipe: Recipe) -> bool:
        return self.recipe.model_dump(include=_PREPROCESSING) == recipe.model_dump(include=_PREPROCESSING)


class UnusablePair(InputError):
    def __init__(self, message: str, subject: Subject | None = None) -> None:
        super().__init__(message)
        self.subject = subject


@contextmanager
def _blaming(subject: Subject) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise UnusablePair(str(error), subject) from None


def array_path(folder: Path, index: int) -> Path:
    return folder / f"case_{index + 1:04d}.npy"


def read_training_set(folder: Path) -> TrainingSet:
    return parse_record(TrainingSet, read_text(folder / MANIFEST), folder / MANIFEST)


def prepare(
    subjects: Sequence[Subject], folder: Path, recipe: Recipe, progress: Progress = SILENT, *, aligned: bool = False
) -> TrainingSet:
    """Subjects that an earlier run prepared in the same way are kept."""
    require_writable(folder)
    checked = []
    for index, subject in enumerate(subjects):
        progress.report(0.1 * index / len(subjects), "Checking the images")
        with _blaming(subject):
            checked.append(_checked(subject, recipe, aligned))
    kept: list[PreparedSubject] = []
    left_out = []
    for index, (subject, entry) in enumerate(zip(subjects, checked, strict=True)):
        part = progress.part(0.1 + 0.9 * index / len(subjects), 0.1 + 0.9 * (index + 1) / len(subjects), subject.name)
        part.report(0)
        path = array_path(folder, len(kept))
        stamp = path.with_suffix(".digest")
        if path.is_file() and stamp.is_file() and read_text(stamp) == entry.digest:
            kept.append(entry)
            continue
        (folder / MANIFEST).unlink(missing_ok=True)
        with _blaming(subject):
            try:
                values = _prepared(subject, recipe, aligned, part)
            except Unmatched as error:
                left_out.append(subject.name)
                progress.announce(f"Subject {subject.name} is left out. {error}")
                continue
        stamp.unlink(missing_ok=True)
        kept.append(entry)
        with atomic_path(path) as partial:
            np.save(partial, values.astype(np.float16))
        save_figure(
            pair_figure(values, recipe.spacing_mm, recipe.bone_from_hu),
            subject.name + " (simulated)" * entry.simulated,
            path.with_suffix(".png"),
        )
        write_text(stamp, entry.digest)
    if not kept:
        raise InputError("No pair could be registered.")
    prepared = TrainingSet(recipe=recipe, subjects=tuple(kept), left_out=tuple(left_out))
    write_text(folder / MANIFEST, prepared.model_dump_json(indent=2))
    return prepared


def _checked(subject: Subject, recipe: Recipe, aligned: bool) -> PreparedSubject:
    if len(subject.channels) != recipe.channels:
        raise InputError(
            f"Subject {subject.name} has {len(subject.channels)} MR image(s), but the {recipe.name} recipe takes "
            f"{recipe.channels}."
        )
    channels, _ = [read_mr(path) for path in subject.channels], read_real_ct(subject.ct)
    used = [address_digest(path) for role, path in subject.files.items() if role not in ("sct", "lesion")]
    digest = " ".join([*used, recipe.model_dump_json(include=_PREPROCESSING), str(aligned)])
    return PreparedSubject(
        name=subject.name,
        digest=digest,
        simulated=bool(channels[0].notes.get(SIMULATED_NOTE)),
        is_t1=len(channels) == 1
        and (is_plain_t1(channels[0].volume) if recipe.anatomy == "head" else recipe.normalisation == "fat"),
    )


def _prepared(subject: Subject, recipe: Recipe, aligned: bool, progress: Progress) -> np.ndarray:
    """On the grid that inference would use for this MR. What either scan does not cover is air in both."""
    channels = [read_mr(path).volume for path in subject.channels]
    is_head = recipe.skull_only or recipe.anatomy == "head"
    if (subject.mr_bones or not is_head) and not aligned:
        ct, _ = ct_in_posture(subject.ct, subject.channels[-1], subject.mr_bones, subject.ct_bones, progress)
        aligned = True
    else:
        ct = read_real_ct(subject.ct)
    hu = ct.volume
    skull = find_skull(ct) if is_head else None
    if skull and recipe.skull_only:
        hu = skull_only(skull.anatomy.hu)
    elif skull:
        anatomy = skull.anatomy
        hu = anatomy.hu.with_data(
            np.where(resample_mask(anatomy.head, anatomy.hu.grid).data, anatomy.hu.data, np.float32(AIR_HU))
        )
    mr_from_ct = np.eye(4) if aligned else np.linalg.inv(register_rigid(channels[0], ct.volume, progress))
    image, body = network_input(channels, body_outline(channels[0], is_head=is_head), recipe)
    covered = coverage(ct.volume.moved(mr_from_ct), body.grid)
    in_ct = resample(ct.volume.moved(mr_from_ct), body.grid, outside=AIR_HU).data > AIR_BELOW_HU
    if in_ct.mean() < 0.9 and (overlap(in_ct, body.data & covered) or 0) < _LEAST_BODY_OVERLAP:
        raise InputError(
            f"Subject {subject.name}: the MR and the CT do not overlap. Are they the same "
            f"person{', and aligned' * aligned}?"
        )
    if skull:
        _require_one_person(subject, skull.moved(mr_from_ct), channels[0], aligned, progress)
    target = np.clip(resample(hu.moved(mr_from_ct), body.grid, CUBIC, AIR_HU).data, *HU_RANGE)
    if not is_head:
        covered &= shown_by_both(body.with_data(target), channels[0], body)
        target[~morphology.dilated(body.data, recipe.spacing_mm, _SKIN_DOUBT_MM)] = AIR_HU  # the couch
    values = np.where(covered, np.concatenate([image, from_hu(target)[None]]), np.float32(-1))
    return values[(slice(None), *bounding_box(covered))]


def _require_one_person(subject: Subject, skull: Skull, mr: Volume, aligned: bool, progress: Progress) -> None:
    """`skull` is in the MR's space. Where the MR itself leaves a doubt, the default model's skull settles it."""
    if VaultSample(skull.anatomy).told_by(mr) >= SURE_FIT:
        return
    try:
        synthetic = find_skull(*make_sct([read_mr(subject.mr)], None, progress.part(0, 0), contrast=subject.contrast))
    except InputError:  # a contrast that only the model to be trained will know
        return
    require_one_head(skull, synthetic, aligned)
