"""A pose as a file holds it, and what its readers and writers share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
from scipy.spatial.transform import Rotation

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.transforms import LPS_FROM_RAS
from synct_gui.io.text_tables import parse_number

OTHER_SIDE = transforms.affine((-1, 1, -1))
"""Half a turn, which puts the device on the far side of its target."""
_SETTINGS = re.compile(r"SynCT\(([^()]*)\)")


class Origin(Enum):
    TARGET = auto()
    APEX = auto()
    INSTRUMENT = auto()
    """Only the lab's calibration says where on the device that is."""
    RECORDED = auto()
    """Where a tracked device was."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    name: str
    world_from_target: np.ndarray
    """In RAS, at its `origin`. The third axis points out of the head, at the transducer."""
    apex_distance_mm: float = 100.0
    settings: dict[str, float] = field(default_factory=dict)
    """What no navigator has a place for, such as the standoff. SynCT keeps it in a comment."""
    origin: Origin = Origin.TARGET
    of_target: str = ""
    """What a recorded pose was aimed at."""
    space: str = ""
    """Brainsight's name for the NIfTI transform, such as Q:Aligned."""
    stored_side: str = ""
    """For an ITK transform that could mean either side, the one that was assumed: plus-z or minus-z."""
    other_end_mm: np.ndarray | None = None
    """Of a line that does not say which end is the target."""

    @property
    def comment(self) -> str:
        values = " ".join(f"{name}={value:.10g}" for name, value in self.settings.items())
        return f"SynCT({values})" if values else ""


def settings_in(text: str) -> list[dict[str, float]]:
    return [
        {name: parse_number(value, name) for name, value in re.findall(r"(\w+)=(\S+)", each)}
        for each in _SETTINGS.findall(text)
    ]


def own_settings(text: object) -> dict[str, float]:
    return next(iter(settings_in(str(text))), {})


def ras_from(system: str) -> np.ndarray:
    system = {"0": "RAS", "1": "LPS"}.get(system.strip(), system.strip().upper())
    if system not in ("RAS", "LPS"):
        raise InputError(f"its coordinate system is {system or 'not given'}, where RAS or LPS is needed.")
    return np.eye(4) if system == "RAS" else LPS_FROM_RAS


def numbers(texts: Sequence[str], where: str) -> np.ndarray:
    return np.array([parse_number(text, where) for text in texts])


def aimed(target_mm: np.ndarray, entry_mm: np.ndarray) -> np.ndarray:
    if np.allclose(entry_mm, target_mm):
        raise InputError("an entry point lies on its target.")
    return transforms.affine(Rotation.align_vectors([entry_mm - target_mm], [(0, 0, 1)])[0].as_matrix(), target_mm)


def inert(name: str) -> str:
    """On one line, and neither a comment, a quotation nor a spreadsheet's formula."""
    return re.sub(r'^([=+\-@#"])', r"'\1", " ".join(name.split()))
