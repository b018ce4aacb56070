"""From a command's options, or a saved plan with changes on top, to a case and its targets."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from synct_gui.core import transforms
from synct_gui.core.errors import InputError, naming
from synct_gui.core.progress import SILENT, Progress
from synct_gui.options.declaring import flag_of
from synct_gui.options.groups import Inputs, Scene
from synct_gui.plan.case import Case
from synct_gui.plan.targets import Plan, PlanSet
from synct_gui.planner.atlas import Atlas, atlas_target, template_point, world_from_template
from synct_gui.planner.cases import CaseBuilder
from synct_gui.planner.navigation import import_targets
from synct_gui.planner.plan_files import OpenPlan, open_plan
from synct_gui.planner.plan_options import aimed, applied
from synct_gui.planner.regions import read_region
from synct_gui.transducers.catalogue import load_transducer
from synct_gui.transducers.pose import Pose

_NEEDS = {
    "instrument_offset_mm": "targets",
    "device_side": "targets",
    "region_space": "region",
    "region_threshold": "region",
    "ac": "target_name",
    "pc": "target_name",
    "template": "target_name",
    "labels": "target_name",
    "label_names": "labels",
}


@dataclass(frozen=True, eq=False)
class LoadedScene(OpenPlan):
    asked: tuple[Plan, ...]
    """The targets that the scene is about, the chosen one among them."""


def first_plan(case: Case) -> Plan:
    return Plan(
        name="Lesion" if "lesion" in case.masks else "Target",
        pose=Pose(target_mm=transforms.as_point(case.first_target_mm.round())),
        transducer=load_transducer(case.usual_transducer),
    )


def _atlas(scene: Scene) -> Atlas:
    return Atlas(template=scene.template, labels=scene.labels, label_names=scene.label_names, ac=scene.ac, pc=scene.pc)


def _names_a_target(path: Path | None, scene: Scene) -> bool:
    return bool(path or scene.target or scene.target_name or scene.targets or scene.lesion)


def require_target(path: Path | None, scene: Scene) -> None:
    if not (_names_a_target(path, scene) or scene.region):
        raise InputError("No target was given. Add --target X Y Z, or --target-name vim-left.")


def _check(path: Path | None, scene: Scene) -> None:
    """All that can be refused before the images are read. No option is passed over in silence."""
    given = scene.given()
    if scene.target and (scene.target_name or scene.targets):
        raise InputError("Give the target once: by --target, or by --target-name or --targets.")
    if path and (idle := [name for name in scene.given(Inputs) if name not in ("ct", "mr")]):
        raise InputError(
            f"{path}: a plan holds its own sCT, masks and registration, so {flag_of(idle[0])} does not apply."
        )
    for name, needed in _NEEDS.items():
        if name in given and needed not in given:
            raise InputError(f"{flag_of(name)} applies only with {flag_of(needed)}.")
    if not path:
        applied(scene)
        if scene.target_name and not scene.targets:
            template_point(scene.target_name, _atlas(scene))


def load_scene(
    path: Path | None,
    scene: Scene,
    builder: CaseBuilder,
    progress: Progress = SILENT,
    *,
    whole_plan: bool = True,
    with_results: bool = True,
) -> LoadedScene:
    """The options change the target that the scene names, or those of its file of targets.

    Where it names none they change every target of the plan; or, without `whole_plan`, only the chosen one.
    """
    _check(path, scene)
    part = progress.part(0, 0.85)
    if path:
        own = {role: place for role in ("ct", "mr") if (place := getattr(scene, role))}
        opened = open_plan(path, progress=part, builder=builder, named=own, with_results=with_results)
    else:
        case = builder.build(Inputs(**scene.given(Inputs)), part)
        opened = OpenPlan(case, PlanSet(plans=(first_plan(case),)), [])
    plans, asked = _with_targets(opened, scene, bool(path), progress.part(0.85, 0.95, "Registering the template"))
    asked = asked or (plans.plans if whole_plan else (plans.current,))
    if scene.region:
        region = read_region(
            opened.case, scene, lambda: world_from_template(opened.case, progress=progress.part(0.95, 0.95))
        )
        asked = tuple(plan.changed(region=region) for plan in asked)
        if not _names_a_target(path, scene):
            asked = (asked[0].changed(pose=asked[0].pose.changed(target_mm=transforms.as_point(region.centre_mm))),)
    changed = []
    for plan, share in zip(asked, progress.part(0.95, 1).each("" for _ in asked), strict=True):
        with naming(f"Target {plan.name}") if len(asked) > 1 else nullcontext():
            changed.append(aimed(scene, opened.case, plan, share))
        plans = plans.with_changed(changed[-1])
    return LoadedScene(opened.case, plans, opened.results, tuple(changed))


def _with_targets(
    opened: OpenPlan, scene: Scene, is_saved: bool, progress: Progress
) -> tuple[PlanSet, tuple[Plan, ...]]:
    """The targets, and those of them that the scene picks out. A new point joins a saved plan, under a new name."""
    case, plans, name = opened.case, opened.plans, scene.target_name
    if scene.targets:
        like = applied(scene, plans.current)
        imported = import_targets(case, like, scene.targets, scene.frame, scene.instrument_offset_mm, scene.device_side)
        plans = plans.added(*imported) if is_saved else PlanSet.checked(plans=imported)
        if not name:
            return plans, plans.plans[-len(imported) :]
    known = is_saved and name and name.casefold() in (plan.name.casefold() for plan in plans.plans)
    if name and (scene.targets or known):
        plans = plans.choosing(name)
    elif name:
        target_mm = atlas_target(case, name, _atlas(scene), progress)
        named = plans.current.at_another_target(name, plans.current.pose.changed(target_mm=target_mm))
        plans = plans.added(named) if is_saved else plans.with_current(named)
    elif not (is_saved and scene.target):
        return plans, ()
    elif scene.target != plans.current.pose.target_mm:
        plans = plans.added(plans.current.at_another_target("Target", plans.current.pose))
    return plans, (plans.current,)
