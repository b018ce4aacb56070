"""Find where each bone of a CT lies in a T1, from their values alone. docs/limbs.md gives the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np
from scipy import ndimage
from scipy.cluster.vq import kmeans, vq
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from synct_gui.core import morphology, transforms
from synct_gui.core.errors import InputError
from synct_gui.core.hounsfield import AIR_HU
from synct_gui.core.progress import Progress
from synct_gui.core.sampling import coarsened, mask_at, resample_mask, values_at
from synct_gui.core.volume import Volume, bounding_box
from synct_gui.imaging import bones as skeleton
from synct_gui.imaging.icp import forward_slopes, turned
from synct_gui.imaging.mr_masks import scanned_part

_SPACING_MM = skeleton.SPACING_MM
# A T1's brightness by HU, as a share of fat's. Marrow is as bright as fat, at the HU of muscle.
_SOFT_TISSUE = (-600, -150, -70, 10, 100, 500), (0.0, 1.0, 1.0, 0.35, 0.33, 0.0)
_BONE = (50, 300, 800), (1.0, 0.6, 0.0)
_UNDER_CORTEX_MM, _AROUND_BONE_MM = 2.5, 7.0
_TRIAL_ML, _CELL_ML = 45.0, 12.0
_MOST_TRIALS, _JOINT_GAIN = 20, 0.4
"""A further rigid motion is taken if it adds this much likeness, summed over the cells that prefer it."""
_MOST_MOTIONS, _WIDEST_JOINT_TURN_DEG, _FARTHEST_JOINT_SHIFT_MM = 5, 35.0, 25.0
_BLURS_MM = (4.0, 2.0, 0.0)
_SEARCH_POINTS, _FIT_POINTS, _FINALISTS = 1200, 8000, 5
_LEVER_MM = 50.0
_DRIFT_COST_PER_MM = 0.004
"""A shaft fits almost as well anywhere along itself, so it is held near its start."""


class Unmatched(InputError):
    """A cohort goes on without this pair."""


@dataclass(frozen=True, eq=False)
class Match:
    bone: Volume
    """A mask, in the CT's space."""
    mr_from_ct: np.ndarray
    likeness: float
    """The correlation of the MR with the CT drawn as a T1, in and around the bone."""


def drawn_as_t1(rough_ct: Volume, solid: np.ndarray) -> Volume:
    marrow = morphology.eroded(solid, _SPACING_MM, _UNDER_CORTEX_MM)
    drawn = np.where(marrow, np.interp(rough_ct.data, *_BONE), np.interp(rough_ct.data, *_SOFT_TISSUE))
    return rough_ct.with_data(drawn.astype(np.float32))


def _lumps(pieces: Sequence[np.ndarray], size_ml: float) -> np.ndarray:
    """Labels from 1, which cut each piece into compact lumps of about this size."""
    labels = np.zeros(pieces[0].shape, int)
    for piece in pieces:
        voxels = np.argwhere(piece).astype(float)
        count = max(1, round(len(voxels) * _SPACING_MM**3 / 1e3 / size_ml))
        labels[piece] = labels.max() + 1 + vq(voxels, kmeans(voxels[::7], count, iter=3, rng=0)[0])[0]
    return labels


def _standardised(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    return centred / max(float(np.linalg.norm(centred)), 1e-9)


class _Matcher:
    def __init__(self, drawn: Volume, mr: Volume) -> None:
        rough = coarsened(mr, _SPACING_MM)
        self.scanned = scanned_part(mr)
        self._drawn, self._mr = (
            [image.with_data(ndimage.gaussian_filter(image.data, blur / _SPACING_MM)) for blur in _BLURS_MM]
            for image in (drawn, rough.with_data(np.minimum(rough.data, np.percentile(rough.data, 99))))
        )

    def likeness(self, points_mm: np.ndarray, mr_from_ct: np.ndarray, level: int = -1) -> tuple[float, float]:
        """And the share of the points that the MR shows."""
        moved = transforms.apply(mr_from_ct, points_mm)
        seen = mask_at(self.scanned, moved)
        if seen.sum() < 100:
            return 0.0, 0.0
        pair = values_at(self._drawn[level], points_mm[seen]), values_at(self._mr[level], moved[seen])
        return float(_standardised(pair[0]) @ _standardised(pair[1])), float(seen.mean())

    def merit(self, points_mm: np.ndarray, mr_from_ct: np.ndarray, level: int = -1) -> float:
        """A few points fit by chance more easily than many."""
        likeness, seen = self.likeness(points_mm, mr_from_ct, level)
        return likeness * seen**0.25

    def refined(self, points_mm: np.ndarray, start: np.ndarray, level: int) -> np.ndarray:
        moved = transforms.apply(start, points_mm)
        seen = mask_at(self.scanned, moved)
        if seen.sum() < 100:
            return start
        moved, wanted = moved[seen], _standardised(values_at(self._drawn[level], points_mm[seen]))
        centre, mr = moved.mean(axis=0), self._mr[level]
        at_start = values_at(mr, moved)

        def change(values: np.ndarray) -> np.ndarray:
            return turned(centre, values[:3] / _LEVER_MM, values[3:])

        def residuals(values: np.ndarray) -> np.ndarray:
            found = values_at(mr, transforms.apply(change(values), moved), np.nan)
            return np.r_[
                _standardised(np.where(np.isnan(found), at_start, found)) - wanted, _DRIFT_COST_PER_MM * values
            ]

        slopes = partial(forward_slopes, residuals, 0.3)
        return change(least_squares(residuals, np.zeros(6), slopes, max_nfev=15, ftol=1e-3, x_scale=4.0).x) @ start

    def best(self, points_mm: np.ndarray, starts: Sequence[np.ndarray], reach_mm: int) -> np.ndarray:
        few, steps = points_mm[:_SEARCH_POINTS], range(-reach_mm, reach_mm + 1, 6)
        shifted = [transforms.affine(offset=shift) @ start for start in starts for shift in product(steps, repeat=3)]
        fits = [*starts, *sorted(shifted, key=lambda fit: -self.merit(few, fit, 0))[:_FINALISTS]]
        for level in range(len(_BLURS_MM)):
            fits = [self.refined(points_mm[: 2 * _SEARCH_POINTS], fit, level) for fit in fits]
        return self.refined(points_mm, max(fits, key=lambda fit: self.merit(points_mm, fit)), -1)


def _fewest_motions(likeness: np.ndarray) -> np.ndarray:
    """For each cell, which of the trial motions it takes. `likeness` is (cells, trials)."""
    worth_trying = np.unique([*likeness.argmax(axis=1), likeness.sum(axis=0).argmax()]).tolist()
    best_first = sorted(worth_trying, key=lambda trial: -likeness[:, trial].clip(min=0).sum())[:_MOST_TRIALS]
    choices = (list(each) for count in range(_MOST_MOTIONS) for each in combinations(best_first, count + 1))
    chosen = max(choices, key=lambda each: likeness[:, each].max(axis=1).sum() - _JOINT_GAIN * len(each))
    return np.array(chosen)[likeness[:, chosen].argmax(axis=1)]


def _is_within_reach(fit: np.ndarray, whole: np.ndarray, centre_mm: np.ndarray) -> bool:
    turn_deg = np.degrees(Rotation.from_matrix(fit[:3, :3] @ whole[:3, :3].T).magnitude())
    shift_mm = np.linalg.norm(transforms.apply(fit, centre_mm) - transforms.apply(whole, centre_mm))
    return bool(turn_deg < _WIDEST_JOINT_TURN_DEG and shift_mm < _FARTHEST_JOINT_SHIFT_MM)


def match_bones(ct: Volume, mr: Volume, progress: Progress) -> list[Match]:
    """The parts of the skeleton that moved as one, largest first. The scans face about the same way.

    A threshold cannot part a femur from its socket, so the joints are found by where the motion changes.
    """
    rough = coarsened(ct, _SPACING_MM, AIR_HU)
    body = skeleton.body_mask(rough)
    solid = skeleton.solid_bone(rough, body)
    matcher, random = _Matcher(drawn_as_t1(rough, solid), mr), np.random.default_rng(0)

    def around(mask: np.ndarray) -> np.ndarray:
        box = bounding_box(mask, _AROUND_BONE_MM / _SPACING_MM + 1)
        voxels = np.argwhere(morphology.dilated(np.ascontiguousarray(mask[box]), _SPACING_MM, _AROUND_BONE_MM))
        return rough.grid.cropped(box).to_world(voxels[random.permutation(len(voxels))[:_FIT_POINTS]])

    apart_mm = mr.grid.corners_mm.mean(axis=0) - ct.grid.corners_mm.mean(axis=0)
    whole = matcher.best(around(body), [np.eye(4), transforms.affine(offset=apart_mm)], 24)
    shown = solid & resample_mask(matcher.scanned.moved(np.linalg.inv(whole)), rough.grid).data
    pieces = skeleton.pieces(morphology.dilated(shown, _SPACING_MM, 6.0) & solid, _SPACING_MM**3)
    if not pieces:
        raise Unmatched("none of the CT's bones is in the MR. Do they show the same part of one person?")

    lumps = _lumps(pieces, _TRIAL_ML)
    tried = [np.logical_or.reduce(pieces), *(lumps == n for n in range(1, lumps.max() + 1))]
    trials = [whole]
    for index, points_mm in enumerate(map(around, tried)):
        progress.report(index / len(tried))
        fit = matcher.best(points_mm, [whole, *trials[1:2]], 12)
        trials += [fit] * _is_within_reach(fit, whole, points_mm.mean(axis=0))

    cells = _lumps(pieces, _CELL_ML)
    of_cells = [around(cells == n)[:_SEARCH_POINTS] for n in range(1, cells.max() + 1)]
    taken = _fewest_motions(np.array([[matcher.merit(points, fit) for fit in trials] for points in of_cells]))
    matches = []
    for trial in np.unique(taken):
        bone = np.r_[False, taken == trial][cells]
        fit = matcher.refined(points_mm := around(bone), trials[trial], -1)
        matches.append(Match(rough.with_data(bone), fit, matcher.likeness(points_mm, fit)[0]))
    return sorted(matches, key=lambda match: -match.bone.data.sum())
