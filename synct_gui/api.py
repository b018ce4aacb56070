"""What the command line does, from Python. docs/python.md has examples.

`Planner` opens a case once and returns arrays. The functions are thin calls to it.
Keywords are the commands' options, with underscores. Each function returns what its summary.json holds, and writes
files only if it is given `out`. Bad input raises `InputError`. Heavy libraries are imported on first use.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

from synct_gui.core.errors import Cancelled, InputError, SynctError
from synct_gui.core.progress import SILENT, Progress

if TYPE_CHECKING:
    from synct_gui.plan.results import (
        CorrectionResult,
        DeliveryResult,
        DoseResult,
        FieldResult,
        PlacementResult,
        RayResult,
    )
    from synct_gui.planner.planner import Planner

__all__ = [
    "Cancelled",
    "CorrectionResult",
    "DeliveryResult",
    "DoseResult",
    "FieldResult",
    "InputError",
    "PlacementResult",
    "Planner",
    "Progress",
    "RayResult",
    "SynctError",
    "calibrate",
    "corrections",
    "delivered",
    "dose",
    "evaluate",
    "export",
    "phantoms",
    "placements",
    "prepare",
    "rays",
    "register",
    "save_plan",
    "simulate",
    "study",
    "synthesize",
    "train",
    "water",
]

_HOMES = {"Planner": "synct_gui.planner.planner"} | dict.fromkeys(
    ("RayResult", "FieldResult", "CorrectionResult", "DoseResult", "PlacementResult", "DeliveryResult"),
    "synct_gui.plan.results",
)

File = str | Path
Summary = dict[str, Any]
Export = Literal["targets", "kranion", "meshes", "sct", "skull", "dicom"]


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _folder(out: File | None) -> Path | None:
    from synct_gui.core.files import require_writable

    if out is not None:
        require_writable(Path(out))
    return _path(out)


def _command[Function: Callable[..., Any]](function: Function) -> Function:
    """A keyword that it does not know is bad input, as an unknown option is."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise InputError(f"{function.__name__}: {error}.") from None
        return function(*arguments, **keywords)

    return cast(Function, checked)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def _image_to_write(out: File, *inputs: File | None) -> Path:
    from synct_gui.io.nifti import beside, require_nifti_name

    require_nifti_name(path := Path(out))
    _folder(path.parent)
    written = [each.resolve() for each in (path, beside(path, "_uncertainty"))]
    if any(file and Path(str(file).partition("#")[0]).resolve() in written for file in inputs):
        raise InputError(f"{out}: is one of the inputs, and would be overwritten.")
    return path


@_command
def synthesize(
    mr: File,
    mr2: File | None = None,
    *,
    out: File,
    model: File | None = None,
    skull_only: bool = False,
    overlap: float | None = None,
    contrast: str | None = None,
    progress: Progress = SILENT,
) -> list[str]:
    """Write a synthetic CT in the MR's space, with its uncertainty beside it. Returns what its user should know."""
    from synct_gui.imaging.modality import read_mr
    from synct_gui.options.contrasts import named_contrast
    from synct_gui.planner.synthetic_ct import describe_sct, make_sct, save_sct

    path, channels = _image_to_write(out, mr, mr2), [read_mr(Path(file)) for file in (mr, mr2) if file]
    part = progress.part(0, 0.9, "Making the sCT")
    sct, uncertainty = make_sct(channels, model, part, overlap=overlap, contrast=named_contrast(contrast))
    save_sct(sct, uncertainty, path, skull_only=skull_only)
    return describe_sct(sct)


@_command
def register(
    moving: File,
    *,
    to: File,
    out: File,
    bones: File | None = None,
    moving_bones: File | None = None,
    body: bool = False,
    progress: Progress = SILENT,
) -> Path:
    """Rigidly; or, with `body` or `bones`, a CT to an MR across a change of posture. Returns the transform's file."""
    from synct_gui.planner.registering import register_files, register_posture_files

    path, part = _image_to_write(out, moving, to, bones, moving_bones), progress.part(0, 1, "Registering")
    if moving_bones and not bones:
        raise InputError("The CT's bones are of use only with the MR's, which --bones gives.")
    if bones or body:
        return register_posture_files(Path(moving), Path(to), _path(bones), _path(moving_bones), path, part)
    return register_files(Path(moving), Path(to), path, part)


@_command
def evaluate(
    *,
    ct: File,
    sct: File,
    out: File | None = None,
    mask: File | None = None,
    lesion: File | None = None,
    threshold: float | None = None,
    register: bool = False,
    aligned: bool = False,
    progress: Progress = SILENT,
) -> Summary:
    """Score a synthetic CT against the real one."""
    from synct_gui.planner.evaluating import evaluate_files
    from synct_gui.reports.summaries import evaluation_summary

    folder = _folder(out)
    found = evaluate_files(
        Path(ct), Path(sct), _path(mask), _path(lesion), threshold, progress, register=register, aligned=aligned
    )
    if folder:
        from synct_gui.reports.folders import export_evaluation

        export_evaluation(found, folder)
    return evaluation_summary(found)


@_command
def rays(
    plan: File | None = None, *, out: File | None = None, metric: str = "sdr", progress: Progress = SILENT, **scene: Any
) -> Summary:
    """Measure each skull along every element's ray."""
    from synct_gui.planner.runs import Run
    from synct_gui.reports.styles import METRIC_STYLES

    if metric not in METRIC_STYLES:
        raise InputError(f"There is no metric called {metric}. Choose from: {', '.join(METRIC_STYLES)}.")
    run = Run(plan, scene, progress.part(0, 0.9), out=out, with_results=False)
    return run.over_targets(lambda name, _: run.planner.rays(name), progress.part(0.9, 1), metric=metric)


@_command
def simulate(
    plan: File | None = None,
    *,
    out: File | None = None,
    cache: File | None = None,
    rms: bool = False,
    mni: bool = False,
    dry_run: bool = False,
    progress: Progress = SILENT,
    **scene: Any,
) -> Summary:
    """Simulate the pressure field through each skull. A dry run returns only its forecast."""
    from synct_gui.planner.runs import Run

    run = Run(plan, scene, progress.part(0, 0.2), out=out, cache=cache)
    if dry_run:
        return {"forecast": run.forecast()}
    run.require_solvable()
    return run.over_targets(
        lambda name, part: run.planner.simulate(name, progress=part), progress.part(0.2, 1), rms=rms, mni=mni
    )


@_command
def corrections(
    plan: File | None = None,
    *,
    out: File | None = None,
    cache: File | None = None,
    progress: Progress = SILENT,
    **scene: Any,
) -> Summary:
    """The target pressure and the phases of all three corrections, from one solve for each skull."""
    from synct_gui.planner.runs import Run

    run = Run(plan, scene, progress.part(0, 0.2), out=out, cache=cache)
    run.require_solvable()
    return run.over_targets(lambda name, part: run.planner.corrections(name, progress=part), progress.part(0.2, 1))


@_command
def placements(
    plan: File | None = None,
    *,
    out: File | None = None,
    cache: File | None = None,
    progress: Progress = SILENT,
    **scene: Any,
) -> Summary:
    """Rank places for the device by the full-wave pressure at the target. `Planner.placements` returns them all."""
    from synct_gui.options.declaring import flag_of
    from synct_gui.planner.runs import Run

    for name in ("tilt", "best_tilt", "entry", "standoff_mm", "steer", "depth_mm"):
        if scene.get(name) is not None and scene[name] is not False:
            raise InputError(f"Placements choose the pose, so {flag_of(name)} does not apply.")
    run = Run(plan, scene, progress.part(0, 0.2), out=out, cache=cache, with_results=False)
    return run.over_targets(lambda name, part: run.planner.placements(name, progress=part), progress.part(0.2, 1))


@_command
def dose(
    plan: File | None = None,
    *,
    out: File | None = None,
    cache: File | None = None,
    mni: bool = False,
    ranges: bool = False,
    position_error_mm: float | None = None,
    longest: bool = False,
    sequence: bool = False,
    progress: Progress = SILENT,
    **scene: Any,
) -> Summary:
    """Indices, heating and the report. Solves are kept in `out`, so another drive or timing repeats none."""
    from synct_gui.options.groups import Scene, Signing
    from synct_gui.planner import dosing
    from synct_gui.planner.plan_options import applied
    from synct_gui.planner.ranges import checked_error_mm
    from synct_gui.planner.runs import Run
    from synct_gui.reports.staging import provenance_in

    checked_error_mm(ranges, position_error_mm)
    if sequence and (ranges or longest):
        raise InputError("--ranges and --longest are for one sonication at a time, and not for --sequence.")
    writing = Signing.checked(**{name: scene.pop(name, None) for name in vars(Signing())}).given() | {"mni": mni}
    if not plan:
        dosing.require_dosable(applied(Scene.checked(**scene)))
    earlier = provenance_in(Path(out)) if out and not cache else {}
    opening = 0.04 if ranges else 0.3
    run = Run(plan, scene, progress.part(0, opening), out=out, cache=cache or (out and Path(out, "solves")))
    run.require_solvable(dosing.require_dosable)
    if sequence:
        summary = run.in_sequence(progress.part(opening, 1), **writing)
    else:
        compute = partial(run.planner.dose, ranges=ranges, position_error_mm=position_error_mm, longest=longest)
        summary = run.over_targets(
            lambda name, part: compute(name, progress=part), progress.part(opening, 1), **writing
        )
    if earlier and earlier.get("image_sha256") != summary["provenance"]["image_sha256"]:
        run.planner.store.solves.drop_unasked()  # they are another head's
    return summary


@_command
def delivered(
    plan: File | None = None,
    *,
    log: File,
    out: File | None = None,
    cache: File | None = None,
    progress: Progress = SILENT,
    **scene: Any,
) -> Summary:
    """Compare the poses in a navigator's log with the planned ones."""
    from synct_gui.io.trajectories import read_trajectories
    from synct_gui.planner.runs import Run

    offset_mm = scene.pop("instrument_offset_mm", None)
    read_trajectories(Path(log), recorded=True)  # a bad file is refused before the images are read
    run = Run(plan, scene, progress.part(0, 0.2), out=out, cache=cache, with_results=False, frame_is_for_output=True)
    run.load_deliveries(Path(log), scene.get("frame"), offset_mm)
    return run.over_targets(lambda name, part: run.planner.deliveries(name, progress=part), progress.part(0.2, 1))


@_command
def water(*, out: File | None = None, **options: Any) -> Summary:
    """A device in water alone. Takes `transducer`, `frequency_khz`, `depth_mm`, `steer` and a level."""
    from synct_gui import __version__
    from synct_gui.options.groups import WaterOptions
    from synct_gui.planner.tank import water_of
    from synct_gui.reports.water import write_water

    folder, result = _folder(out), water_of(WaterOptions.checked(**options))
    summary = result.summary() | {"provenance": {"synct_version": __version__}}
    if folder:
        write_water(result, summary, folder)
    return summary


@_command
def calibrate(
    profiles: File,
    *,
    transducer: File,
    out: File,
    serial: str = "",
    date: str | None = None,
    depth_mm: float | None = None,
    frequency_khz: float | None = None,
    progress: Progress = SILENT,
) -> Summary:
    """Fit a ring array to profiles from a tank. Writes the device, and beside it a picture of the fit."""
    from synct_gui.planner import tank
    from synct_gui.transducers.catalogue import load_transducer

    if (path := Path(out)).suffix.lower() != ".json":
        raise InputError(f"{out}: a transducer's name must end in .json.")
    _folder(path.parent)
    fit = tank.calibrate(Path(profiles), load_transducer(transducer, frequency_khz), serial, date, depth_mm, progress)
    fit.write(path)
    return {"transducer": fit.device.name, "profiles": fit.rows()}


@_command
def save_plan(plan: File | None = None, *, out: File, progress: Progress = SILENT, **scene: Any) -> None:
    """Save a scene as a plan, with its sCT and registration."""
    from synct_gui.planner.planner import plan_to_write
    from synct_gui.planner.runs import Run

    path = plan_to_write(out)
    Run(plan, scene, progress, whole_plan=False).planner.save(path)


@_command
def export(
    plan: File | None = None,
    *,
    what: Export,
    out: File,
    progress: Progress = SILENT,
    **scene: Any,
) -> None:
    """Write targets, Kranion's files, meshes or the sCT for another program."""
    from synct_gui.planner import exchange, navigation
    from synct_gui.planner.runs import Run

    if what not in get_args(Export):
        raise InputError(f"There is no export called {what}. Choose from: {', '.join(get_args(Export))}.")
    path = _image_to_write(out, *map(scene.get, ("ct", "mr", "sct"))) if what in ("sct", "skull") else Path(out)
    _folder(path.parent)
    run = Run(plan, scene, progress, whole_plan=what == "kranion", with_results=False, frame_is_for_output=True)
    case = run.planner.case
    if what == "targets":
        plans = run.planner.plans
        navigation.export_targets(case, plans.plans, path, scene.get("frame"), plans.chosen)
    elif what == "kranion":
        run.export_kranion(path)
    elif what == "meshes":
        exchange.export_meshes(case, path)
    elif what == "dicom":
        exchange.export_dicom(case, path)
    else:
        exchange.export_sct(case, path, skull_only=what == "skull")


@_command
def study(
    cohort: File,
    *,
    out: File,
    models: Sequence[File] = (),
    stage: str = "simulate",
    target_names: Sequence[str] = (),
    aligned: bool = False,
    contrast: str | None = None,
    body: bool = False,
    recipe: str | None = None,
    folds: int | None = None,
    steps: int | None = None,
    recipe_changes: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = SILENT,
    **plan: Any,
) -> Summary:
    """Compare sCT with CT over a cohort, or resume doing so. Returns what study.json holds."""
    from synct_gui.learning.cohort import read_cohort
    from synct_gui.study.running import run_study, study_settings

    _folder(out)
    members = read_cohort(Path(cohort), Path(out), progress)
    chosen = {"stage": stage, "aligned": aligned, "contrast": contrast, "steps": steps}
    chosen |= {"body": body, "recipe": recipe, "folds": folds}
    settings = study_settings(members.subjects, models, target_names, recipe_changes or {}, plan, **chosen)
    return run_study(members, Path(out), settings, scheduler, workers, progress).model_dump(mode="json")


@_command
def prepare(
    pairs: File,
    *,
    out: File,
    recipe: str = "compact",
    recipe_changes: Mapping[str, Any] | None = None,
    aligned: bool = False,
    progress: Progress = SILENT,
) -> list[str]:
    """Turn pairs of MR and CT into a training set, with a picture of each. Returns the subjects' names."""
    from synct_gui.learning import preparing
    from synct_gui.learning.cohort import read_cohort
    from synct_gui.sct.recipes import named_recipe

    chosen = named_recipe(recipe).changed(**recipe_changes or {})
    prepared = preparing.prepare(
        read_cohort(Path(pairs), Path(out), progress).coded(Path(out), progress),
        Path(out),
        chosen,
        progress,
        aligned=aligned,
    )
    return [subject.name for subject in prepared.subjects]


@_command
def train(
    data: File | None = None,
    *,
    out: File,
    simulated: bool = False,
    simulator_ct: Sequence[File] = (),
    simulator_labels: Sequence[File] = (),
    simulator_t1: Sequence[File] = (),
    vault_steps: int = 0,
    recipe: str | None = None,
    recipe_changes: Mapping[str, Any] | None = None,
    start: File | None = None,
    progress: Progress = SILENT,
    **options: Any,
) -> Summary:
    """Train a model, or resume doing so. `start` is the command's --from."""
    from synct_gui.learning.preparing import MANIFEST, read_training_set
    from synct_gui.sct.card import model_path, read_card
    from synct_gui.sct.recipes import named_recipe

    if simulated == bool(data):
        raise InputError("Give either a folder or table of data, or --simulated.")
    if data and (simulator_ct or simulator_labels or simulator_t1 or vault_steps):
        raise InputError("--simulator-ct, --simulator-labels, --simulator-t1 and --vault-steps need --simulated.")
    if start and not recipe:
        base = read_card(model_path(start)).recipe
    elif data and not recipe and Path(data, MANIFEST).is_file():
        base = read_training_set(Path(data)).recipe
    else:
        base = named_recipe(recipe or "compact")
    chosen = base.changed(**recipe_changes or {})

    from synct_gui.learning import training

    settings = training.Options.checked(recipe=chosen, start=model_path(start) if start else None, **options)
    progress = replace(progress, on_report=None) if training.rank() else progress
    if data:
        return training.train(Path(data), Path(out), settings, progress)
    cts, label_maps, t1s = (list(map(Path, files)) for files in (simulator_ct, simulator_labels, simulator_t1))
    return training.train_on_simulator(Path(out), settings, cts, label_maps, t1s, vault_steps, progress)


@_command
def phantoms(
    *,
    out: File,
    count: int = 10,
    seed: int = 0,
    slice_mm: float = 1.0,
    two_echoes: bool = False,
    progress: Progress = SILENT,
) -> None:
    """Write simulated heads, each an MR and its CT."""
    from synct_gui.learning.simulated_data import write_phantoms

    write_phantoms(Path(out), count, seed, slice_mm, two_echoes, progress)
