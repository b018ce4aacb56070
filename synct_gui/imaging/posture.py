"""Register a CT to an MR across a change of posture: each bone rigidly, then the soft tissue between them."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from synct_gui.core import morphology, transforms
from synct_gui.core.errors import InputError
from synct_gui.core.hounsfield import AIR_HU
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import NEAREST, coarsened, mask_at, resample, resample_mask, values_at, warped
from synct_gui.core.volume import Grid, Volume
from synct_gui.imaging import bones as skeleton
from synct_gui.imaging.blending import blended
from synct_gui.imaging.bone_matching import Unmatched, match_bones
from synct_gui.imaging.icp import Fit, Target, surface_points, turned
from synct_gui.imaging.mr_masks import scanned_part
from synct_gui.imaging.registration import register_deformable

MAX_BONES = 40
WORST_FIT_MM = 1.5
LEAST_LIKENESS = 0.4
_FIELD_MM = 3.0
_UNDER_SKIN_MM, _RINGING_MM = 4.0, 6.5
_RIGID_AROUND_MM, _FREE_FROM_MM, _FURTHEST_MM = 3.0, 15.0, 150.0
_JOINT_TURNS = [np.radians(40) * np.array(steps) for steps in product((0, -1, 1), repeat=3)]


@dataclass(frozen=True, eq=False)
class Posture:
    bones: list[Volume]
    """Masks in the MR's space, largest first."""
    ct_from_mr: list[np.ndarray]
    """For each bone."""
    shift_mm: list[Volume]
    """The three components of the way from each point of the MR to its place in the CT, outside the bones."""
    quality: dict[str, float]
    """How well the bones fit, by the name of the measure."""

    def ct_points_mm(self, mr_points_mm: np.ndarray) -> np.ndarray:
        points = mr_points_mm + np.stack([values_at(part, mr_points_mm) for part in self.shift_mm], axis=-1)
        for bone, matrix in zip(self.bones, self.ct_from_mr, strict=True):
            within = mask_at(bone, mr_points_mm)
            points[within] = transforms.apply(matrix, mr_points_mm[within])
        return points


def register_posture(
    ct: Volume,
    mr: Volume,
    mr_labels: Volume | None = None,
    ct_labels: Volume | None = None,
    progress: Progress = SILENT,
) -> Posture:
    """With labels, each bone needs its own in the MR, or a gap around it. The CT's need not have the same numbers."""
    (fitting := progress.part(0, 0.4, "Fitting the bones")).report(0)
    if mr_labels:
        bones = _separate(mr_labels)
        fits = _fit_bones(ct, bones, ct_labels, fitting)
        matrices, quality = [fit.target_from_points for fit in fits], {"bone_fit_mm": max(f.median_mm for f in fits)}
    else:
        bones, matrices, quality = _match_bones(ct, mr, fitting)
    grid = mr.grid.respaced(_FIELD_MM).padded(1)
    distances = np.stack(
        [morphology.distance_to(resample_mask(bone, grid).data, _FIELD_MM, _FURTHEST_MM).ravel() for bone in bones], 1
    )
    points = grid.points_mm().reshape(-1, 3)

    def posed(at_mm: np.ndarray) -> np.ndarray:
        weights = [values_at(_on(grid, (column + 0.5) ** -2), at_mm, 1e-9) for column in distances.T]
        return blended(matrices, np.stack(weights, axis=1), at_mm)

    posed_ct = _on(grid, values_at(coarsened(ct, _FIELD_MM, AIR_HU), posed(points), AIR_HU))
    pull = register_deformable(
        posed_ct, resample(coarsened(mr, _FIELD_MM), grid), progress.part(0.45, 0.95, "Deforming")
    )
    # Bone is rigid, and its fit is surer than any match of intensities, so the deformation fades out towards it.
    freedom = np.clip((distances.min(axis=1) - _RIGID_AROUND_MM) / (_FREE_FROM_MM - _RIGID_AROUND_MM), 0, 1)
    shift = posed(points + freedom[:, None] * pull.reshape(-1, 3)) - points
    return Posture(bones, matrices, [_on(grid, component) for component in shift.T], quality)


def posed_ct(ct: Volume, posture: Posture, grid: Grid, progress: Progress = SILENT) -> Volume:
    """On the MR's grid, by cubic interpolation."""
    return warped(ct, grid, posture.ct_points_mm, AIR_HU, progress)


def shown_by_both(posed: Volume, mr: Volume, outline: Volume) -> np.ndarray:
    """On the posed CT's grid. It has air where it did not reach, and interpolation rings beside that."""
    grid = posed.grid
    within = morphology.eroded(resample_mask(outline, grid).data, grid.spacing_mm, _UNDER_SKIN_MM)
    missing = morphology.dilated(within & (posed.data <= AIR_HU + 50), grid.spacing_mm, _RINGING_MM)
    return resample_mask(scanned_part(mr), grid).data & ~missing


def _on(grid: Grid, values: np.ndarray) -> Volume:
    return Volume(np.ascontiguousarray(values.reshape(grid.shape), np.float32), grid.world_from_voxel)


def _match_bones(ct: Volume, mr: Volume, progress: Progress) -> tuple[list[Volume], list[np.ndarray], dict[str, float]]:
    matches = match_bones(ct, mr, progress)
    likeness = float(
        np.average([each.likeness for each in matches], weights=[each.bone.data.sum() for each in matches])
    )
    if likeness < LEAST_LIKENESS:
        raise Unmatched(
            f"the CT's bones could not be found in the MR (their likeness is {likeness:.2f}, and {LEAST_LIKENESS} is "
            "needed). Are they the same part of one person, without metal, and is the MR a T1 with bright fat? If so, "
            "label the MR's bones."
        )
    bones = [each.bone.moved(each.mr_from_ct) for each in matches]
    return bones, [np.linalg.inv(each.mr_from_ct) for each in matches], {"bone_likeness": likeness}


def _separate(labels: Volume) -> list[Volume]:
    rough = resample(labels, labels.grid.respaced(skeleton.SPACING_MM), NEAREST)
    values = np.unique(rough.data[rough.data > 0])
    found = [
        piece
        for value in values[: MAX_BONES + 1]
        for piece in skeleton.pieces(rough.data == value, skeleton.SPACING_MM**3)
    ]
    if not found or max(len(found), len(values)) > MAX_BONES:
        raise InputError(f"the bone labels must mark from 1 to {MAX_BONES} bones, each of at least 2 cm³.")
    return [rough.with_data(piece) for piece in sorted(found, key=lambda piece: -piece.sum())]


def _fit_bones(ct: Volume, bones: list[Volume], ct_labels: Volume | None, progress: Progress) -> list[Fit]:
    """The largest is sought in any position on the couch; each other one is then turned about its joint."""
    rough = coarsened(ct, skeleton.SPACING_MM, AIR_HU)
    own_labels = resample(ct_labels, rough.grid, NEAREST) if ct_labels else None
    solid = own_labels.data > 0 if own_labels else skeleton.solid_bone(rough, skeleton.body_mask(rough))
    if not solid.any():
        raise InputError("the CT's bone labels lie outside the CT.")
    whole, surfaces = Target(rough.with_data(solid)), [surface_points(bone) for bone in bones]
    mr_centre = np.average([s.mean(axis=0) for s in surfaces], axis=0, weights=[b.data.sum() for b in bones])
    ct_points = surface_points(rough.with_data(solid))
    offsets = np.array([(0, 0, 0), (-1, 0, 0), (1, 0, 0), (0, 0, -1), (0, 0, 1)]) * ct_points.std(axis=0)
    starts = [
        turned(mr_centre, np.array([0, 0, turn]), ct_points.mean(axis=0) + offset - mr_centre)
        for turn, offset in product(np.radians(np.arange(0, 360, 45)), offsets)
    ]
    fits = [whole.search(surfaces[0], [np.eye(4), *starts])]
    for index, surface in enumerate(surfaces[1:], start=1):
        progress.report(index / len(bones))
        gaps = [np.linalg.norm(surface[:1000, None] - other[:1000], axis=2).min(axis=1) for other in surfaces[:index]]
        parent = int(np.argmin([gap.min() for gap in gaps]))
        joint = surface[np.argsort(gaps[parent])[:50]].mean(axis=0)
        fits.append(whole.search(surface, [fits[parent].target_from_points @ turned(joint, t) for t in _JOINT_TURNS]))
    if own_labels:
        fits = [_on_own_label(own_labels, *each) for each in zip(bones, surfaces, fits, strict=True)]
    for bone, fit in zip(bones, fits, strict=True):
        if fit.median_mm > WORST_FIT_MM:
            place = transforms.describe_point(bone.grid.to_world(np.argwhere(bone.data).mean(axis=0)))
            raise InputError(
                f"the bone labelled around {place} fits nothing in the CT (its surface stays {fit.median_mm:.1f} mm "
                "off). Give each bone a label of its own, and check that both scans show it."
            )
    return fits


def _on_own_label(ct_labels: Volume, bone: Volume, surface: np.ndarray, fit: Fit) -> Fit:
    """Against the labels that it mostly fills, whose surface includes the joint."""
    inside = resample_mask(bone.moved(fit.target_from_points), ct_labels.grid).data
    values = ct_labels.data.astype(int)
    filled = np.bincount(values[inside], minlength=values.max() + 1) > np.bincount(values.ravel()) / 2
    filled[0] = False
    return Target(ct_labels.with_data(filled[values])).refine(surface, fit.target_from_points) if filled.any() else fit
