"""From image files to a case: read, synthesise, find the skulls and bring them into one frame."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from synct_gui.core.errors import InputError, naming
from synct_gui.core.hounsfield import CANCELLOUS_HU
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import mask_at
from synct_gui.core.volume import Volume
from synct_gui.imaging.bones import find_body_anatomy
from synct_gui.imaging.masks import find_anatomy
from synct_gui.imaging.modality import is_ct, require_ct, require_mr, require_real_ct
from synct_gui.imaging.mp2rage import noise_roughness
from synct_gui.imaging.registration import register_rigid
from synct_gui.io.reading import files_of, read_mask, read_scan, source_of
from synct_gui.io.scan import BODY_NOTE, MODEL_NOTE, Scan
from synct_gui.options.groups import Inputs
from synct_gui.plan.case import RCT, SCT, BodyPart, Case, Head, Skull
from synct_gui.planner.evaluating import require_matching_bones
from synct_gui.planner.pairs import overlaps, require_human_size, require_made_from, require_one_head
from synct_gui.planner.synthetic_ct import make_sct, read_uncertainty
from synct_gui.sct.card import model_path, read_card
from synct_gui.sct.soundness import Vault, inspect_vault

_SINGLE_FILES = (".synct", ".safetensors", ".pth", ".pt")


def role_of(path: Path) -> str:
    """Which of the inputs an image is, by what it holds."""
    scan = read_scan(path)
    return "sct" if MODEL_NOTE in scan.notes else "ct" if is_ct(scan.volume) else "mr"


def is_mp2rage_pair(first: Path, second: Path) -> bool:
    """Whether just one of two MRs is a uniform image."""
    return sum(noise_roughness(read_scan(path).volume) is not None for path in (first, second)) == 1


@dataclass(frozen=True, eq=False)
class Known:
    """What is at hand already, in the MR's space, and is used in place of reading or making it."""

    sct: Scan | None = None
    uncertainty_hu: Volume | None = None
    masks: dict[str, Volume] = field(default_factory=dict)
    world_from_mr: np.ndarray | None = None
    """The user has accepted these images together, so with this they are not judged again."""

    @classmethod
    def sct_of(cls, case: Case) -> Self:
        """It may have been mended, or be from a plan, so making it again would not give the same."""
        if not (skull := case.skulls.get(SCT)):
            return cls()
        return cls(skull.scan, skull.uncertainty_hu and skull.uncertainty_hu.moved(np.linalg.inv(case.world_from_mr)))


_NOTHING = Known()


class CaseBuilder:
    """Keeps the last result of each step, so that a new image, an error or a cancel repeats no finished work."""

    def __init__(self) -> None:
        self._done: dict[str, tuple[object, Any]] = {}

    def step[Value](self, name: str, key: object, work: Callable[[], Value]) -> Value:
        if (done := self._done.get(name)) is None or done[0] != key:
            self._done.pop(name, None)
            done = self._done[name] = (key, work())
        return done[1]

    def read(self, role: str, path: Path) -> Scan:
        return self.step(role, file_key(path), lambda: read_scan(path, "MR" if role.startswith("mr") else "CT"))

    def _checked(self, role: str, path: Path | None, accepted: bool = False) -> Scan | None:
        if path is None:
            return None
        scan, check = self.read(role, path), {"ct": require_real_ct, "sct": require_ct}.get(role, require_mr)
        if not accepted:
            self.step(f"{role} checked", scan, lambda: check(scan))
        return scan

    def build(
        self, inputs: Inputs, progress: Progress = SILENT, known: Known = _NOTHING, kind: type[Case] | None = None
    ) -> Case:
        """Without a `kind`, the inputs and the model say whether this is a head."""
        _require_every_input_used(inputs, known)
        progress.report(0, "Reading the images")
        accepted = known.world_from_mr is not None
        mr, ct = (self._checked(role, getattr(inputs, role), accepted) for role in ("mr", "ct"))
        if inputs.sct and not known.sct and (sct := self._checked("sct", inputs.sct)):
            known = replace(known, sct=sct, uncertainty_hu=self.step("uncertainty", sct, lambda: read_uncertainty(sct)))
        is_body = bool(inputs.body or inputs.lesion or inputs.bones)
        if known.sct and not accepted:
            is_body = is_body or bool(known.sct.notes.get(BODY_NOTE))
        elif mr and not known.sct:
            is_body = is_body or read_card(model_path(inputs.model)).recipe.anatomy != "head"
        return (self._body_part if (not kind.is_head if kind else is_body) else self._head)(
            inputs, mr, ct, known, progress
        )

    def register(self, moving: Scan, ct: Scan, progress: Progress) -> np.ndarray:
        return self.step("registration", (moving, ct), lambda: register_rigid(moving.volume, ct.volume, progress))

    def synthesize(self, inputs: Inputs, mr: Scan, progress: Progress) -> tuple[Scan, Volume | None]:
        channels = [scan for scan in (mr, self._checked("mr2", inputs.mr2)) if scan]
        key = channels, file_key(model_path(inputs.model)), inputs.contrast
        return self.step("synthesis", key, lambda: make_sct(channels, inputs.model, progress, contrast=inputs.contrast))

    def require_same_bones(self, ct: Scan, sct: Scan) -> None:
        require_matching_bones(ct, sct, np.eye(4), CANCELLOUS_HU, "Register the CT first, with `synct register`.")

    def _sct(self, inputs: Inputs, mr: Scan | None, known: Known, progress: Progress) -> tuple[Scan, Volume | None]:
        if known.sct:
            return known.sct, known.uncertainty_hu
        assert mr
        return self.synthesize(inputs, mr, progress.part(0, 1, "Making the sCT"))

    def _skull(self, kind: str, scan: Scan, uncertainty_hu: Volume | None, progress: Progress) -> Skull:
        part = progress.part(0, 1, "Finding the skull")
        return self.step(f"{kind} skull", scan, lambda: find_skull(scan, uncertainty_hu, part))

    def _head(self, inputs: Inputs, mr: Scan | None, ct: Scan | None, known: Known, progress: Progress) -> Head:
        skulls = {RCT: self._skull(RCT, ct, None, progress.part(0.05, 0.15))} if ct else {}
        moving, world_from_mr = mr or known.sct, known.world_from_mr
        judging = world_from_mr is None
        if judging and ct:
            require_human_size(skulls[RCT])
        if not moving:
            return Head(skulls, inputs=inputs)
        may_register = judging and not inputs.aligned
        # ANTs is held to one thread, so it runs beside the network.
        with ThreadPoolExecutor(1) as pool:
            registration = None
            if ct and may_register and (mr or not moving.volume.grid.matches(ct.volume.grid)):
                registration = pool.submit(self.register, moving, ct, Progress(None, progress.cancelled))
            sct = self._skull(SCT, *self._sct(inputs, mr, known, progress.part(0.15, 0.8)), progress.part(0.8, 0.9))
            if registration:
                progress.report(0.9, "Registering to the CT")
                world_from_mr = registration.result()
        if (
            ct
            and may_register
            and not registration
            and not self.step("apart", (ct, sct), lambda: overlaps(skulls[RCT], sct))
        ):
            world_from_mr = self.register(moving, ct, progress.part(0.9, 1, "Registering to the CT"))
        placed = np.eye(4) if world_from_mr is None else world_from_mr
        skulls[SCT] = self.step("placed", (sct, placed.tolist()), lambda: sct.moved(placed))

        def judge() -> None:
            require_human_size(sct)
            if mr and inputs.sct:
                require_made_from(sct, mr)
            if ct:
                require_one_head(skulls[RCT], skulls[SCT], inputs.aligned)

        if judging:
            self.step("judged", (mr, inputs.sct, *skulls.values()), judge)
        return Head(skulls, mr, placed, inputs)

    def _body_part(
        self, inputs: Inputs, mr: Scan | None, ct: Scan | None, known: Known, progress: Progress
    ) -> BodyPart:
        """No rigid fit can follow a change of posture, so a CT must come registered."""
        labelled = {name: path for name in ("lesion", "bones") if (path := getattr(inputs, name))}
        masks = known.masks or {name: read_mask(path) for name, path in labelled.items()}
        moving, bones, judging = mr or known.sct, masks.get("bones"), known.world_from_mr is None
        if judging and ct and moving and not (inputs.aligned or ct.volume.grid.matches(moving.volume.grid)):
            raise InputError(
                f"{ct.name}: outside the head, the CT must already be in the MR's posture. Register it first, with "
                "`synct register CT --to MR --body`, or --bones LABELS."
            )
        skulls = {RCT: find_bones(ct, None, bones)} if ct else {}
        if moving:
            skulls[SCT] = find_bones(*self._sct(inputs, mr, known, progress.part(0.1, 0.9)), bones)
        case = BodyPart(skulls, mr, inputs=inputs, lesion=masks.get("lesion"), bones=bones)
        if known.world_from_mr is not None:
            return case.realigned(known.world_from_mr) if moving else case
        if len(skulls) == 2:
            self.require_same_bones(skulls[RCT].scan, skulls[SCT].scan)
        if case.lesion and not mask_at(case.reference.anatomy.body, case.first_target_mm):
            raise InputError("The lesion lies outside the body. Its label file must be in the MR's space.")
        return case


def _require_every_input_used(inputs: Inputs, known: Known) -> None:
    if not (inputs.mr or inputs.ct or inputs.sct or known.sct):
        raise InputError("No image was given: an MR, a CT or an sCT is needed.")
    idle = [name for name in ("contrast", "model", "mr2") if getattr(inputs, name)]
    if idle and (inputs.sct or not inputs.mr):
        raise InputError(f"--{idle[0]} says how to make an sCT, so it needs --mr and no --sct.")


def find_bones(scan: Scan, uncertainty_hu: Volume | None, bones: Volume | None) -> Skull:
    with naming(scan.name):
        return Skull(scan, find_body_anatomy(scan.volume, bones), Vault(0, 0), uncertainty_hu)


def file_key(path: Path) -> object:
    """Changes when the file does, and takes no reading."""
    states = [file.stat() for file in (files_of(path) if path.suffix not in _SINGLE_FILES else [source_of(path).path])]
    return path.absolute(), [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in states]


def find_skull(scan: Scan, uncertainty_hu: Volume | None = None, progress: Progress = SILENT) -> Skull:
    progress.report(0)
    with naming(scan.name):
        anatomy = find_anatomy(scan.volume, progress)
    return Skull(scan, anatomy, inspect_vault(anatomy, scan.volume.grid), uncertainty_hu)


def open_case(*, progress: Progress = SILENT, **inputs: Any) -> Case:
    """Takes the fields of `Inputs`."""
    return CaseBuilder().build(Inputs.checked(**inputs), progress)
