"""One head, or another part of the body: its images and the bone found in them, in the plan's frame."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from synct_gui.acoustics.media.body_medium import BodyMedium
from synct_gui.acoustics.media.head_medium import HeadMedium
from synct_gui.acoustics.media.scan_medium import ScanMedium
from synct_gui.acoustics.settings import SolveSettings
from synct_gui.core.errors import naming
from synct_gui.core.hounsfield import BONE_HU, CANCELLOUS_HU
from synct_gui.core.volume import Volume, bounding_box
from synct_gui.imaging.bones import shallow_bone_mm
from synct_gui.imaging.ct_faults import clipped_at_hu, metal_points_mm
from synct_gui.imaging.masks import Anatomy
from synct_gui.io.scan import (
    CONTRAST_NOTE,
    MARGINS_NOTE,
    MENDED_NOTE,
    MODEL_NOTE,
    SIMULATED_NOTE,
    SLICE_NOTE,
    Scan,
)
from synct_gui.options.contrasts import Contrast
from synct_gui.options.groups import Inputs
from synct_gui.rays.access import AccessTracer
from synct_gui.rays.tracer import RayTracer
from synct_gui.sct.calibration import Margins
from synct_gui.sct.soundness import Vault
from synct_gui.transducers.catalogue import BODY_TRANSDUCER, DEFAULT_TRANSDUCER

RCT, SCT = "rct", "sct"
SKULL_NAMES = {RCT: "rCT", SCT: "sCT"}
THICKEST_THIN_SLICE_MM = 2.01


@dataclass(frozen=True, eq=False)
class Skull:
    scan: Scan
    """In its own space."""
    anatomy: Anatomy
    vault: Vault
    uncertainty_hu: Volume | None = None
    _media: dict[tuple, ScanMedium] = field(default_factory=dict, init=False, repr=False)

    def moved(self, new_from_old: np.ndarray) -> Skull:
        uncertainty = self.uncertainty_hu and self.uncertainty_hu.moved(new_from_old)
        return replace(self, anatomy=self.anatomy.moved(new_from_old), uncertainty_hu=uncertainty)

    @cached_property
    def margins(self) -> Margins | None:
        """Those that the model recorded in its sCT."""
        recorded = self.scan.notes.get(MARGINS_NOTE)
        with naming(self.scan.name):
            return Margins.checked(**recorded) if isinstance(recorded, dict) else None

    @property
    def uncertainty_is_bound(self) -> bool:
        """Whether the map bounds nine errors in ten. Otherwise it is the model's own spread."""
        return self.margins is not None or self.scan.notes.get(CONTRAST_NOTE) in (Contrast.ZTE, Contrast.PETRA)

    @cached_property
    def clipped_at_hu(self) -> float | None:
        return clipped_at_hu(self.anatomy) if self.anatomy.is_head else None

    @cached_property
    def voxel_mm(self) -> np.ndarray:
        """As scanned, in rising order."""
        sides = np.sort(self.scan.volume.grid.spacing_mm)
        return np.append(sides[:2], max(sides[2], self.scan.notes.get(SLICE_NOTE, 0)))

    @cached_property
    def tracer(self) -> RayTracer | AccessTracer:
        anatomy = self.anatomy
        return RayTracer(anatomy.hu, self.uncertainty_hu) if anatomy.is_head else AccessTracer(anatomy.hu, anatomy.body)

    def medium(self, settings: SolveSettings, scalp_inset_mm: float | None = None) -> ScanMedium:
        key = (settings.mapping, settings.air_as_water, scalp_inset_mm)
        if (medium := self._media.get(key)) is None:
            medium = self._media[key] = (HeadMedium if self.anatomy.is_head else BodyMedium)(self.anatomy, *key)
        return medium


@dataclass(frozen=True, eq=False)
class Case:
    """A `Head` or a `BodyPart`. With a real CT the world is that CT's; otherwise it is the MR's."""

    skulls: dict[str, Skull]
    mr: Scan | None = None
    world_from_mr: np.ndarray = field(default_factory=lambda: np.eye(4))
    """The sCT shares the MR's space."""
    inputs: Inputs = Inputs()
    """Where its images came from."""

    is_head: ClassVar[bool]
    noun: ClassVar[str]
    middle_noun: ClassVar[str]
    bone_noun: ClassVar[str]
    bone_from_hu: ClassVar[float]
    usual_transducer: ClassVar[str]

    @cached_property
    def key(self) -> tuple:
        """Equal for two cases whose results are the same."""
        digests = [(kind, skull.scan.volume.digest) for kind, skull in self.skulls.items()]
        return self.is_head, digests, self.world_from_mr.round(9).tolist()

    @property
    def masks(self) -> dict[str, Volume]:
        """The user's, by name, in the MR's space."""
        return {}

    @property
    def planning_kind(self) -> str:
        """As in the paper, the sCT makes the choices for both skulls."""
        return SCT if SCT in self.skulls else RCT

    @cached_property
    def lesion_in_world(self) -> Volume | None:
        if not (lesion := self.masks.get("lesion")):
            return None
        around = lesion.cropped(bounding_box(lesion.data, 3))
        return around.with_data(around.data.astype(np.float32)).moved(self.world_from_mr)

    @property
    def first_target_mm(self) -> np.ndarray:
        """The middle of the lesion, or else of the cavity."""
        lesion = self.lesion_in_world
        return (
            lesion.grid.to_world(np.argwhere(lesion.data).mean(axis=0))
            if lesion
            else self.reference.anatomy.cavity_centre_mm
        )

    @property
    def reference(self) -> Skull:
        return self.skulls.get(RCT) or self.skulls[SCT]

    def realigned(self, world_from_mr: np.ndarray) -> Self:
        change = world_from_mr @ np.linalg.inv(self.world_from_mr)
        return replace(self, skulls={**self.skulls, SCT: self.skulls[SCT].moved(change)}, world_from_mr=world_from_mr)

    @cached_property
    def metal_mm(self) -> np.ndarray:
        """Points of metal in the real CT. An MR, and so an sCT, shows none."""
        real = self.skulls.get(RCT)
        return metal_points_mm(real.scan.volume, real.anatomy) if real else np.zeros((0, 3))

    @cached_property
    def mr_in_world(self) -> Volume | None:
        return self.mr.volume.moved(self.world_from_mr) if self.mr else None

    @cached_property
    def mr_white_level(self) -> float:
        return max(1e-9, float(np.percentile(self.mr.volume.data[::3, ::3, ::3], 99.5))) if self.mr else 1.0

    @property
    def model_label(self) -> str | None:
        if SCT not in self.skulls:
            return None
        return str(self.skulls[SCT].scan.notes.get(MODEL_NOTE, "unknown (the sCT was read from a file)"))

    def _sct_note(self, key: str) -> Any:
        return self.skulls[SCT].scan.notes.get(key) if SCT in self.skulls else None

    @property
    def contrast(self) -> str | None:
        """Of the MR that the sCT was made from, where that is known."""
        return self._sct_note(CONTRAST_NOTE)

    @property
    def mending(self) -> str | None:
        painted_mm3 = self._sct_note(MENDED_NOTE)
        if not painted_mm3:
            return None
        amounts = ", ".join(f"{volume} mm³ of {material}" for material, volume in painted_mm3.items())
        return f"The sCT was mended with a brush: {amounts}"

    @property
    def is_simulated(self) -> bool:
        return any(skull.scan.notes.get(SIMULATED_NOTE) for skull in self.skulls.values())

    @property
    def sdr_caveat(self) -> str | None:
        return None

    @property
    def withheld_sdr(self) -> dict[str, str]:
        """Why, for each skull whose SDR would mislead."""
        if RCT not in self.skulls:
            return {SCT: self.sdr_caveat} if self.sdr_caveat else {}
        if clipped_hu := self.skulls[RCT].clipped_at_hu:
            return {RCT: f"its values stop at {clipped_hu:.0f} HU, which cuts off the dense tables"}
        return {}

    @property
    def caption(self) -> str:
        """For every picture and image that leaves the program."""
        parts = (
            self.is_simulated and f"Simulated {'head' if self.is_head else 'MR'}, not a real scan",
            self.contrast and f"MR: {str(self.contrast).upper()}",
            SCT in self.skulls and f"sCT model: {self.model_label}",
            self.mending and "Mended with a brush",
            "For research only.",
        )
        return ". ".join(part for part in parts if part)

    def notes(self) -> list[str]:
        notes = [
            f"{SKULL_NAMES[kind]}: {fault}." for kind, skull in self.skulls.items() for fault in skull.vault.faults()
        ]
        if self.sdr_caveat:
            notes.insert(
                0, f"The sCT's SDR is {'withheld' if SCT in self.withheld_sdr else 'unreliable'}: {self.sdr_caveat}."
            )
        if reason := self.withheld_sdr.get(RCT):
            notes.insert(0, f"The rCT's SDR is withheld: {reason}.")
        if self.contrast not in (None, "t1"):
            notes.append(f"An sCT from {str(self.contrast).upper()} has been tested on simulated scans only.")
        if self.mending:
            notes.append(f"{self.mending}.")
        return notes


@dataclass(frozen=True, eq=False)
class Head(Case):
    is_head = True
    noun, middle_noun, bone_noun = "head", "cranial cavity", "skull"
    bone_from_hu, usual_transducer = BONE_HU, DEFAULT_TRANSDUCER

    @property
    def sdr_caveat(self) -> str | None:
        slice_mm = self._sct_note(SLICE_NOTE) or 0
        if slice_mm <= THICKEST_THIN_SLICE_MM:
            return None
        return f"the MR's slices are {slice_mm:.1f} mm thick, which hides the diploë and can give too high an SDR"


@dataclass(frozen=True, eq=False)
class BodyPart(Case):
    """Its `skulls` hold its bones."""

    lesion: Volume | None = None
    bones: Volume | None = None

    is_head = False
    noun, middle_noun, bone_noun = "body", "body", "bone"
    bone_from_hu, usual_transducer = CANCELLOUS_HU, BODY_TRANSDUCER

    @property
    def first_target_mm(self) -> np.ndarray:
        """The middle of the lesion; or else a bone's surface that is easy to reach."""
        anatomy = self.skulls[self.planning_kind].anatomy
        return super().first_target_mm if self.lesion else shallow_bone_mm(anatomy)

    @property
    def masks(self) -> dict[str, Volume]:
        return {name: mask for name, mask in (("lesion", self.lesion), ("bones", self.bones)) if mask}
