"""The commands that take a scene."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from synct_gui.cli.options import DRIVE, SCENE, SOLVE, Out, with_options
from synct_gui.cli.terminal import print_table, progress_bar, say
from synct_gui.core.errors import InputError
from synct_gui.core.progress import Progress

if TYPE_CHECKING:
    from synct_gui.plan.plan import Result
    from synct_gui.workflows.plan_files import OpenPlan

Values = dict[str, Any]
Cache = Annotated[
    Path | None,
    typer.Option(help="Keep solves in this folder, and reuse them.", metavar="DIR", rich_help_panel="Solver"),
]


def _load(
    scene: Values,
    folder: Path,
    progress: Progress,
    solve: Values | None = None,
    drive: Values | None = None,
    with_results: bool = False,
) -> "OpenPlan":
    from dataclasses import replace

    from synct_gui.acoustics.settings import DriveSettings, SolveSettings
    from synct_gui.core.files import require_writable
    from synct_gui.tissue.mapping import load_mapping
    from synct_gui.workflows.scenes import Scene, given, load_scene

    require_writable(folder)
    solve, drive = (
        {name: value for name, value in given(**solve or {}).items() if value is not False},
        given(**drive or {}),
    )
    if "mapping" in solve:
        solve["mapping"] = load_mapping(solve["mapping"])
    if "grid" in solve:
        solve.setdefault("ppw", None)
    if "source_pressure_pa" in drive and drive.setdefault("free_field_peak_pa", None):
        raise InputError("Give only one of --source-pressure-pa and --free-field-peak-pa.")
    SolveSettings.checked(**solve)  # before the slow part
    DriveSettings.checked(**drive)
    opened = load_scene(Scene(**scene), progress, with_results=with_results)
    plan = opened.plans.current
    return replace(
        opened,
        plans=opened.plans.with_current(
            plan.changed(solve=plan.solve.changed(**solve), drive=plan.drive.changed(**drive))
        ),
    )


def _report(summary: Values, result: "Result", folder: Path) -> None:
    from synct_gui.export.summaries import table_rows

    print_table(
        ("", "rCT", "sCT", "Difference"),
        table_rows(summary),
        [*result.notes, result.case.caption, f"Written to {folder}"],
    )


@with_options(scene=SCENE)
def rays(
    scene: Values,
    out: Out,
    metric: Annotated[
        Literal["sdr", "thickness", "incidence", "active", "phase", "uncertainty", "air"],
        typer.Option(help="What the map shows."),
    ] = "sdr",
) -> None:
    """Measure each skull along every element's ray."""
    from synct_gui.export.folders import export_rays
    from synct_gui.export.summaries import ray_summary
    from synct_gui.workflows.measuring import measure

    with progress_bar() as progress:
        opened = _load(scene, out, progress)
        result = measure(opened.case, opened.plans.current)
        export_rays(result, out, metric)
    _report(ray_summary(result), result, out)


@with_options(scene=SCENE, drive=DRIVE, solve=SOLVE)
def simulate(
    scene: Values,
    drive: Values,
    solve: Values,
    out: Out,
    cache: Cache = None,
    rms: Annotated[bool, typer.Option("--rms", help="Also write the RMS fields.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the grid, the memory and the time.")] = False,
) -> None:
    """Simulate the pressure field through each skull."""
    from synct_gui.core.cache import ArrayCache
    from synct_gui.export import summaries
    from synct_gui.export.folders import export_fields
    from synct_gui.workflows import simulating
    from synct_gui.workflows.measuring import measure

    with progress_bar() as progress:
        opened = _load(scene, out, progress.part(0, 0.2), solve, drive)
        case, plan = opened.case, opened.plans.current
        say(str(simulating.forecast(case, plan)))
        if dry_run:
            return
        result, measured = (
            simulating.simulate(case, plan, ArrayCache(cache, 1e6), progress.part(0.2, 0.95)),
            measure(case, plan),
        )
        export_fields(result, measured, out, progress.part(0.95, 1, "Writing"), rms=rms)
    _report(summaries.merged(summaries.ray_summary(measured), summaries.field_summary(result)), result, out)


@with_options(scene=SCENE, drive={name: DRIVE[name] for name in DRIVE if name != "correction"}, solve=SOLVE)
def corrections(scene: Values, drive: Values, solve: Values, out: Out, cache: Cache = None) -> None:
    """Give the target pressure and the phases of all three corrections, from one solve for each skull."""
    from synct_gui.core.cache import ArrayCache
    from synct_gui.export.folders import export_corrections
    from synct_gui.export.summaries import correction_summary
    from synct_gui.workflows import simulating

    with progress_bar() as progress:
        opened = _load(scene, out, progress.part(0, 0.2), solve, drive)
        say(str(simulating.forecast(opened.case, opened.plans.current, solves=1)))
        result = simulating.compare_corrections(
            opened.case, opened.plans.current, ArrayCache(cache), progress.part(0.2, 1)
        )
        export_corrections(result, out)
    _report(correction_summary(result), result, out)


@with_options(scene=SCENE, drive=DRIVE, solve=SOLVE)
def plan(
    scene: Values,
    drive: Values,
    solve: Values,
    out: Annotated[Path, typer.Option(help="The .synct file to write.", show_default=False)],
) -> None:
    """Save a scene as a plan, with its sCT and registration."""
    from synct_gui.plan.file import PLAN_ENDING, write_plan

    if out.suffix.lower() != PLAN_ENDING:
        raise InputError(f"{out}: a plan's name must end in {PLAN_ENDING}.")
    with progress_bar() as progress:
        opened = _load(scene, out.parent, progress, solve, drive, with_results=True)
        write_plan(out, opened.case, opened.plans, opened.results)
    say(f"Written to {out}")


@with_options(scene=SCENE)
def export(
    scene: Values,
    what: Annotated[
        Literal["targets", "kranion", "meshes", "sct", "skull", "dicom"],
        typer.Option(help="'skull' is the sCT with only its bone.", show_default=False),
    ],
    out: Annotated[
        Path,
        typer.Option(
            help="A file for targets, sct and skull, whose ending picks the format; else a folder.", show_default=False
        ),
    ],
) -> None:
    """Write targets, Kranion's files, meshes or the sCT for another program."""
    from synct_gui.workflows import exchange
    from synct_gui.workflows.measuring import measure

    with progress_bar() as progress:
        opened = _load(scene, out.parent, progress)
        case = opened.case
        if what == "targets":
            exchange.export_targets(case, opened.plans.plans, out, scene["frame"])
        elif what == "kranion":
            exchange.export_kranion(measure(case, opened.plans.current), out)
        elif what == "meshes":
            exchange.export_meshes(case, out)
        elif what == "dicom":
            exchange.export_dicom(case, out)
        else:
            exchange.export_sct(case, out, skull_only=what == "skull")
    say(f"Written to {out}")


def transducers() -> None:
    """List the transducers in the catalogue."""
    from synct_gui.transducers.catalogue import load_transducer, transducer_names

    devices = [load_transducer(name) for name in transducer_names()]
    rows = [(d.name, f"{d.frequency_khz:g}", f"{d.focal_length_mm:g}", str(len(d.elements))) for d in devices]
    print_table(("Name", "kHz", "Focal length (mm)", "Elements"), rows, [f"{d.name}: {d.source}" for d in devices])
