"""Each candidate's transfers: where it is meant to be, and under each error of positioning."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from synct_gui.acoustics.response import Response
from synct_gui.placement.candidates import Candidates

ERROR_MM, ERROR_DEG = 2.0, 3.0
_SHIFTS_MM = ERROR_MM * np.vstack([np.eye(3), -np.eye(3)])
_TURNS = Rotation.from_rotvec(
    ERROR_DEG * np.array([(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0)]), degrees=True
).as_matrix()
_NO_SHIFT, _NO_TURN = np.zeros(3), np.eye(3)
ERROR_COUNT = len(_SHIFTS_MM) + len(_TURNS)


def transfers_of(
    response: Response, found: Candidates, shift_mm: np.ndarray = _NO_SHIFT, turn: np.ndarray = _NO_TURN
) -> np.ndarray:
    """(candidates, elements). The shift and the turn are along the device's axes.

    A device on the scalp turns about its entry, and its focus goes with it. An array turns about the target, and
    follows a shift with its steering, so that only its elements' places over the skull change.
    """
    own, target_mm = response.transducer.elements, response.field.aim_mm
    if response.transducer.is_dome:
        moved = own.apex_mm @ turn.T + shift_mm
        moved /= np.linalg.norm(moved, axis=1, keepdims=True)
        return response.from_directions(
            moved.astype(np.float32) @ found.rotations.astype(np.float32).transpose(0, 2, 1)
        )
    to_world = found.rotations.transpose(0, 2, 1)
    entry_mm = np.linalg.norm(found.entry_mm - target_mm, axis=1)[:, None, None] * (0, 0, 1)
    apex_mm = (own.apex_mm + found.standoff_mm[:, None, None] * (0, 0, 1) - entry_mm) @ turn.T + entry_mm + shift_mm
    elements = replace(
        own,
        apex_mm=(target_mm + apex_mm @ to_world).reshape(-1, 3),
        axis=(own.axis @ turn.T @ to_world).reshape(-1, 3),
        radii_mm=np.tile(own.radii_mm, (len(to_world), 1)),
    )
    in_error = shift_mm is not _NO_SHIFT or turn is not _NO_TURN
    return response.field.transfers(elements, rough=in_error).reshape(len(to_world), -1)


def transfers_under_errors(response: Response, found: Candidates) -> Iterator[np.ndarray]:
    yield from (transfers_of(response, found, shift_mm=shift_mm) for shift_mm in _SHIFTS_MM)
    yield from (transfers_of(response, found, turn=turn) for turn in _TURNS)
