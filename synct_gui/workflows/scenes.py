"""From a command's options, or a saved plan with changes on top, to a case and its plans."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.transforms import Point
from synct_gui.plan.plan import Plan, PlanSet
from synct_gui.transducers.catalogue import DEFAULT_TRANSDUCER, load_transducer
from synct_gui.transducers.pose import Pose
from synct_gui.workflows.atlas import Atlas, atlas_target, template_point
from synct_gui.workflows.cases import open_case
from synct_gui.workflows.exchange import Frame, import_targets
from synct_gui.workflows.measuring import require_in_head
from synct_gui.workflows.plan_files import OpenPlan, open_plan
from synct_gui.workflows.positioning import best_pose


@dataclass(frozen=True)
class Scene:
    """None leaves the plan's value, or the default."""

    plan: Path | None = None
    ct: Path | None = None
    sct: Path | None = None
    mr: Path | None = None
    model: Path | None = None
    aligned: bool = False
    target: Point | None = None
    target_name: str | None = None
    targets: Path | None = None
    frame: Frame | None = None
    instrument_offset_mm: float | None = None
    template: Path | None = None
    labels: Path | None = None
    label_names: Path | None = None
    transducer: str | None = None
    frequency_khz: float | None = None
    tilt: tuple[float, float] | None = None
    best_tilt: bool = False
    entry: Point | None = None
    standoff_mm: float | None = None
    steer: Point | None = None
    elements_off: str | None = None
    active_rule: str | None = None

    @property
    def atlas(self) -> Atlas:
        return Atlas(template=self.template, labels=self.labels, label_names=self.label_names)


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def parse_elements(text: str) -> frozenset[int]:
    """Numbers from 0 and ranges, such as 0-9,42."""
    try:
        ranges = [[int(end) for end in part.split("-")] for part in text.replace(",", " ").split()]
        if any(len(ends) > 2 or not ends[0] <= ends[-1] < 100_000 for ends in ranges):
            raise ValueError
    except ValueError:
        raise InputError(f"{text}: elements are given as numbers and ranges, such as 0-9,42.") from None
    return frozenset(index for ends in ranges for index in range(ends[0], ends[-1] + 1))


def _adjusted(plan: Plan, scene: Scene) -> Plan:
    if scene.transducer:
        plan = plan.changed(transducer=load_transducer(scene.transducer, scene.frequency_khz), elements_off=frozenset())
    pose = plan.pose.changed(
        **given(target_mm=scene.target, tilt_deg=scene.tilt, standoff_mm=scene.standoff_mm, steer_mm=scene.steer)
    )
    plan = plan.changed(
        pose=pose,
        transducer=plan.transducer.changed(**given(frequency_khz=scene.frequency_khz)),
        rays=plan.rays.changed(**given(active_rule=scene.active_rule)),
        elements_off=plan.elements_off if scene.elements_off is None else parse_elements(scene.elements_off),
    )
    plan.placement  # noqa: B018 - checks the elements
    return plan


def _check(scene: Scene) -> None:
    """All that can be refused before the images are read."""
    if (scene.tilt is not None) + scene.best_tilt + (scene.entry is not None) > 1:
        raise InputError("Give only one of --tilt, --best-tilt and --entry.")
    if scene.target and (scene.target_name or scene.targets):
        raise InputError("Give the target once: by --target, or by --target-name or --targets.")
    if scene.plan and (scene.sct or scene.model or scene.aligned):
        raise InputError(
            f"{scene.plan}: a plan holds its own sCT and registration, so --sct, --model and --aligned do not apply."
        )
    if not (scene.plan or scene.target or scene.target_name or scene.targets):
        raise InputError("No target was given. Add --target X Y Z, or --target-name vim-left.")
    if scene.target_name and not (scene.plan or scene.targets):
        template_point(scene.target_name, scene.atlas)


def load_scene(scene: Scene, progress: Progress = SILENT, *, with_results: bool = False) -> OpenPlan:
    _check(scene)
    part = progress.part(0, 0.85)
    if scene.plan:
        opened = open_plan(scene.plan, [path for path in (scene.ct, scene.mr) if path], part, with_results=with_results)
    else:
        first = _adjusted(Plan(pose=Pose(target_mm=(0, 0, 0)), transducer=load_transducer(DEFAULT_TRANSDUCER)), scene)
        case = open_case(
            mr=scene.mr, ct=scene.ct, sct=scene.sct, model=scene.model, aligned=scene.aligned, progress=part
        )
        opened = OpenPlan(case, PlanSet(plans=(first,)), [])
    case, plans, name = opened.case, opened.plans, scene.target_name
    if scene.targets:
        imported = import_targets(case, plans.current, scene.targets, scene.frame, scene.instrument_offset_mm)
        plans = plans.added(*imported) if scene.plan else PlanSet.checked(plans=imported)
    if name and (scene.targets or (scene.plan and name.casefold() in (plan.name.casefold() for plan in plans.plans))):
        plans = plans.choosing(name)
    elif name:
        target = atlas_target(case, name, scene.atlas, None, progress.part(0.85, 0.95, "Registering the template"))
        named = plans.current.changed(name=name[:80], pose=plans.current.pose.changed(target_mm=target))
        plans = plans.added(named) if scene.plan else plans.with_current(named)
    plan = _adjusted(plans.current, scene)
    require_in_head(case, plan.pose.target_mm)
    if scene.entry:
        plan = plan.changed(pose=plan.pose.through(transforms.as_point(scene.entry)))
    if scene.best_tilt:
        plan = plan.changed(pose=best_pose(case, plan, progress.part(0.95, 1, "Finding the best pose")).best)
    return OpenPlan(case, plans.with_current(plan), opened.results)
